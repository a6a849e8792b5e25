// Sorts one device's records by time, and passes them to the stages that need that order.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "analysis/common/time_order.h"
#include "analysis/counters/sample_mixer.h"
#include "analysis/ranks/rank_log.h"
#include "analysis/stacks/compilations.h"
#include "analysis/steps/device_meter.h"
#include "analysis/steps/elementwise_runs.h"
#include "analysis/steps/flops_meter.h"
#include "analysis/steps/loop_finder.h"
#include "analysis/time/clock_summary.h"
#include "analysis/time/course_log.h"
#include "analysis/time/early_starts.h"
#include "analysis/time/time_ledger.h"
#include "base/job_queue.h"
#include "profile/recording.h"
#include "report/selection.h"

namespace utilyze::analysis {

/// A subject together with one of the contexts and graphs in which it is launched.
struct Site {
  std::uint32_t subject = 0;
  std::uint32_t line = 0;  ///< The user's line, as a place in the Stacks.
  LaunchSite launch{};
  StackRole role{};
  std::uint32_t frame = 0;  ///< That of the role's position.
  std::uint32_t graph = 0;
  bool in_update = false;  ///< As for MarkedLoops.
  SiteFlops flops{};
  TensorTime tensor{};
  bool has_sizes = false;  ///< Its operator's are known, so its launches do equal work.
};

/// This is half the work of a report, so it is done in batches on a second thread, while the caller
/// goes on reading.
class DeviceStream {
 public:
  enum class Kind : std::uint8_t {
    kWork,
    kPause,
    kInterruption,  ///< A pause in which the program's loops went on.
    kMissingWork,
    kStep,  ///< Just before the first work of a step's range. It lasts as long as the range.
    kWindow,
    kRange,
    kHostSample,
    kHostWait,
    kLook,        ///< An instant at which the launching thread's stack was read.
    kPeerSample,  ///< A host sample of a process that is not selected, but may be waited for.
    kCompiling,   ///< A host sample once more, with the compiler's stack.
    kTimedLaunch,
    kOwnTracing  ///< The trace is libutilyze's.
  };

  /// It is kept to 24 bytes, as sorting these is much of a report's work.
  struct Event {
    Time start = 0;
    Time end = 0;
    // Or a site, a range's name, a host sample's stack, or a timed launch's own time.
    std::uint32_t subject = 0;
    std::uint16_t stream = 0;  // 0 if unknown. Or a host sample's trace.
    Kind kind = Kind::kWork;
    bool continues : 1 = false;  // As in Choice, and so is in_step.
    bool in_step : 1 = false;
    bool is_site : 1 = false;     // `subject` is the number of a site.
    bool compiles : 1 = false;    // Of a host sample.
    std::uint8_t replay : 4 = 0;  // Equal for the nodes of one launch of a graph. 0 for other work.
  };

  DeviceStream(const Selection& selection, bool keep_all_steps, std::optional<double> rated_mhz,
               Spool& spool)
      : ledger(!selection.range.empty()),
        course_log(rated_mhz),
        spool_(spool),
        selects_steps_(selection.steps.has_value()),
        keep_all_steps_(keep_all_steps || selects_steps_) {}

  /// Subjects are numbered in the order in which they are added.
  void add_subject(const Geometry& geometry, const WorkRole& role, std::uint32_t family) {
    filling_.subjects.emplace_back(
        Subject{geometry, role.kind != WorkKind::kTransfer, role.selected, family,
                role.traits.lacks_matrix_instructions(), role.traits.has_halves},
        role);
  }

  // So are sites, and frames from 1.
  void add_site(const Site& site) { filling_.sites.push_back(site); }
  void add_frame(const PositionFrame& frame) { filling_.frames.push_back(frame); }
  /// Before a stack's first work or sample.
  void add_line(StackId stack, std::uint32_t line) { filling_.lines.emplace_back(stack, line); }

  // In any order, but not before a horizon that was already given.
  void add(const Event& event) { filling_.events.push_back(event); }
  void add(Kind kind, Time start, Time end, std::uint32_t subject = 0) {
    add({start, end, subject, 0, kind});
  }
  void add_sample(SampleValues sample) { filling_.samples.push_back(std::move(sample)); }
  void add_call(const KernelCall& call) { filling_.calls.push_back(call); }
  void add_reading(const ClockReading& reading) { filling_.readings.push_back(reading); }

  /// Nothing that starts before `horizon` is still to come.
  void advance(Time horizon);
  void finish();

  // Only after finish().
  SampleMixer mixer;
  TimeLedger ledger;
  CourseLog course_log;
  ClockSummary clocks;
  EarlyStarts early_starts;
  ElementwiseRuns elementwise_runs;
  CompilationLog compilations;
  std::deque<LoopFinder> loop_finders;  ///< By owner.
  std::deque<RankLog> rank_logs;        ///< So are these.

  /// The device's running totals at `now`, which no work that was passed on starts after.
  [[nodiscard]] Totals totals_at(Time now) const;

 private:
  struct Batch {
    std::vector<std::pair<Subject, WorkRole>> subjects;
    std::vector<Site> sites;
    std::vector<PositionFrame> frames;
    std::vector<Event> events;
    std::vector<SampleValues> samples;
    std::vector<ClockReading> readings;
    std::vector<KernelCall> calls;
    std::vector<std::pair<StackId, std::uint32_t>> lines;
  };

  void pass_batch(Batch& batch, Time horizon);
  void pass_samples(Time until);
  void pass_events(Time until);
  void prefetch_work() const;
  void pass_work(const Event& event);
  bool is_of_rank(const WorkRole& role);
  void pass_to_rank(const Event& event, const WorkRole& role, LaunchSite site,
                    std::uint64_t idle_ns);
  void pass_to_ranks(const Event& event);
  void pass_interruptions(Time next_work);

  Spool& spool_;
  bool selects_steps_;  // If so, steps are found among all work, so that they keep their numbers.
  bool keep_all_steps_;

  // The calling thread owns the first two members, which have cache lines of their own. The jobs
  // own the rest.
  alignas(64) Batch filling_;
  std::size_t batches_ = 0;
  alignas(64) std::array<Batch, 3> handed_;  // In rotation.
  std::vector<WorkRole> roles_;              // By subject.
  std::vector<Site> sites_;
  std::vector<Time> shortest_;  // By site.
  std::vector<PositionFrame> frames_{PositionFrame{}};
  std::uint8_t replay_ = 0;
  Event step_;  // Of kind kStep if the next work begins one.
  DeviceMeter meter_;
  FlopsMeter flops_;
  std::size_t passed_ = 0;
  std::vector<Extent> interruptions_;  // Those that no work has followed yet.
  TimeQueue<Event> events_;
  TimeQueue<SampleValues> samples_;
  TimeQueue<ClockReading> readings_;
  TimeQueue<KernelCall> calls_;
  std::vector<KernelCall> current_calls_;  // Of the latest kernels, which may have the same start.
  StackLines lines_;
  std::vector<RankLog*> ranks_;  // Those that communicate.
  JobQueue jobs_;                // Last, as its destructor waits for them.
};

}  // namespace utilyze::analysis
