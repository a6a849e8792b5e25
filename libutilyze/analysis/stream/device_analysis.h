// All that is worked out about one GPU, whichever traces tell of it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include "analysis/counters/device_counters.h"
#include "analysis/outside/outside_log.h"
#include "analysis/selection/work_selector.h"
#include "analysis/stacks/device_memory.h"
#include "analysis/steps/loop_summary.h"
#include "analysis/steps/steady_state.h"
#include "analysis/stream/device_stream.h"
#include "analysis/stream/registry.h"
#include "analysis/stream/stall_log.h"
#include "analysis/stream/startup_work.h"
#include "profile/ratings.h"
#include "report/operator_work.h"

namespace utilyze::analysis {

class DeviceAnalysis {
 public:
  DeviceAnalysis(DeviceId id, std::string host, const Device& record, Registry& registry);

  [[nodiscard]] DeviceId id() const { return row_.id; }

  // These return a subject for add_work and add_measurement. Work that is not selected serves only
  // to solve the samples. `shape` and `process` must last until finish().
  std::uint32_t add_shape(const Shape& shape, ProcessRow& process, bool selected,
                          std::uint16_t trace);
  /// A memset is of kind kUnknown.
  std::uint32_t add_transfer(CopyKind kind, ProcessRow& process, bool selected,
                             std::uint16_t trace);

  // All times are valid, and none lies before a horizon that was already given.
  void add_work(std::uint32_t subject, const Work& work, const Choice& choice, ContextId context);
  void add_collective(const Collective& record, std::uint16_t trace);
  void add_sample(const Sample& sample);
  void add_measurement(std::uint32_t subject, const Measurement& measurement);
  void add_host_sample(const HostSample& sample, LaunchSite site, bool is_selected);
  /// Of the thread that launches work.
  void add_look(Time time, LaunchSite site);
  void add_timed_launch(const TimedLaunch& launch);
  void add_allocation(const Allocation& record, StackId stack) { memory_.add(record, stack); }
  /// With `interrupts`, the program's loops went on meanwhile. `selected` is its part that counts.
  void add_pause(const Pause& pause, bool interrupts, const Extent& selected);
  void add_usage(const Extent& times, std::span<const MetricValue> metrics);
  /// For each of its traces, before their records. `is_own`: libutilyze recorded it.
  void add_trace(const TraceFacts& facts, bool is_own);
  DeviceStream& stream() { return stream_; }
  OutsideLog& outside() { return outside_; }
  StallLog& stalls() { return stalls_; }

  /// Nothing that starts before `horizon` is still to come.
  void advance(Time horizon);

  /// Nothing more may be added. The samples are solved on another thread meanwhile.
  void close();
  [[nodiscard]] bool closed() const { return closed_; }

  /// The first call adds the device to the profile and to its processes, if it is selected.
  void finish();

 private:
  std::uint32_t add_subject(SubjectResult subject, ProcessRow& process);
  [[nodiscard]] std::string label_of(std::uint32_t subject) const;
  std::vector<LoopSummary> find_loops();
  std::uint32_t frame_of(StackId position);
  std::uint32_t site_of(std::uint32_t subject, ContextId context, std::uint32_t graph);
  void note_line(StackId stack);
  SiteFlops flops_of(const Context& context, const OperatorWork& work, const WorkRole& role);
  [[nodiscard]] TensorTime tensor_time_of(const OperatorWork& work, const WorkRole& role) const;
  std::uint8_t replay_of(std::uint64_t correlation);
  [[nodiscard]] bool includes_startup(const std::vector<LoopSummary>& loops) const;
  void add_from_outside();
  void add_origins();
  void add_times();
  void add_course();
  void add_lines(Time startup_end);
  void add_elementwise_runs();
  void add_counters();
  void add_assessments();
  void add_ranks();
  void add_to_profile();

  Registry& registry_;
  DeviceRow row_;
  Device limits_;  // Without its strings, but for the brand.
  Peaks peaks_;
  const Selection& selection_ = registry_.options.selection;
  const Contexts& contexts_ = registry_.profile.work.contexts;
  const Stacks& stacks_ = contexts_.stacks;
  SteadyGaps steady_;
  std::optional<Totals> before_steady_;
  std::vector<LoopRow> loops_;
  std::vector<std::pair<std::uint32_t, Time>> loop_owners_;  // With their first steady steps.
  Time startup_end_ = 0;
  Course course_;
  DeviceStream stream_;
  std::vector<SubjectResult> subjects_;
  std::vector<ContextWork> in_contexts_;  // By site.
  std::vector<ProcessRow*> owners_;
  absl::flat_hash_map<std::string_view, WorkRole> names_;
  // By name, registers, and whether it is selected.
  absl::flat_hash_map<std::tuple<std::uint32_t, std::uint32_t, bool>, std::uint32_t> families_;
  // By subject and graph too.
  absl::flat_hash_map<std::tuple<ContextId, std::uint32_t, std::uint32_t>, std::uint32_t> sites_;
  std::vector<bool> compiling_sites_;
  absl::flat_hash_set<StackId> noted_stacks_{0};
  // By the stack and the operator's name, from 1.
  absl::flat_hash_map<std::pair<StackId, std::string_view>, std::uint32_t> product_families_;
  // The first of a compiler's lines that was seen stands for all, by the frame that calls it.
  absl::flat_hash_map<StackId, StackId> compilers_;
  absl::flat_hash_map<StackId, std::uint32_t> frames_{{0, 0}};
  // The latest launches of graphs, by their correlation. A few may run side by side.
  std::array<std::pair<std::uint64_t, std::uint8_t>, 4> replays_{};
  StartupWork startup_{subjects_, in_contexts_};
  Durations launch_calls_;
  DeviceMemory memory_;
  OutsideLog outside_{stacks_, registry_.stacks, row_};
  StackSums held_at_peak_;
  StallLog stalls_{selection_.is_partial()};
  bool in_bursts_ = false;
  bool lacks_start_ = false;
  bool lacks_allocations_ = false;
  bool closed_ = false;
  bool finished_ = false;
  DeviceCounters counters_;  // Last, as its thread reads the stream.
};

}  // namespace utilyze::analysis
