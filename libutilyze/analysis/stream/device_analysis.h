// All that is worked out about one GPU, whichever traces tell of it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/counters/device_counters.h"
#include "analysis/selection/work_selector.h"
#include "analysis/stacks/device_memory.h"
#include "analysis/steps/loop_summary.h"
#include "analysis/steps/steady_state.h"
#include "analysis/stream/device_result.h"
#include "analysis/stream/device_stream.h"
#include "analysis/stream/options.h"
#include "report/selection.h"

namespace utilyze::analysis {

class DeviceAnalysis {
 public:
  DeviceAnalysis(DeviceId id, std::string host, const Device& record, const Options& options,
                 MetricTable& metrics, const Contexts& contexts);

  [[nodiscard]] DeviceId id() const { return result_.row.id; }

  // These return a subject for add_work and add_measurement. Work that is not selected serves only
  // to solve the samples. `shape` must outlive the result.
  std::uint32_t add_shape(const Shape& shape, ProcessRef process, bool selected);
  /// A memset is of kind kUnknown.
  std::uint32_t add_transfer(CopyKind kind, ProcessRef process, bool selected);

  // All times are valid, and none lies before a horizon that was already given.
  void add_work(std::uint32_t subject, const Work& work, const Choice& choice, ContextId context,
                std::uint16_t trace);
  void add_sample(const Sample& sample);
  void add_measurement(std::uint32_t subject, const Measurement& measurement);
  void add_host_sample(const HostSample& sample, LaunchSite site);
  void add_allocation(const Allocation& record, StackId stack) { memory_.add(record, stack); }
  /// With `interrupts`, the program's loops went on meanwhile. `selected` is its part that counts.
  void add_pause(const Pause& pause, bool interrupts, const Extent& selected);
  void add_usage(const Extent& times, std::span<const MetricValue> metrics);
  /// For each of its traces, before their records.
  void note_what_is_missing(const TraceFacts& facts);
  DeviceStream& stream() { return stream_; }
  StallLog& stalls() { return stalls_; }

  /// Nothing that starts before `horizon` is still to come.
  void advance(Time horizon);

  /// Nothing more may be added. The samples are solved on another thread meanwhile.
  void close();
  [[nodiscard]] bool closed() const { return closed_; }

  /// Only the first call returns a result, and only if the device is selected.
  std::optional<DeviceResult> finish();

 private:
  struct SubjectInfo {
    CopyKind copy_kind = CopyKind::kUnknown;
    WorkRole role;
  };

  std::uint32_t add_subject(SubjectResult subject, SubjectInfo info, ProcessRef process);
  [[nodiscard]] std::string label_of(std::uint32_t subject) const;
  [[nodiscard]] std::vector<LoopSummary> find_loops() const;
  std::uint32_t site_of(std::uint32_t subject, ContextId context, std::uint16_t trace);
  [[nodiscard]] bool includes_startup(const std::vector<LoopSummary>& loops) const;
  void add_times();
  void add_course();
  void add_lines(const SteadyGaps& steady, Time startup_end);
  void add_elementwise_runs();
  void add_counters();
  void add_assessments();
  void add_stalls();

  DeviceResult result_;
  Device limits_;  // Without its strings, but for the brand.
  const Selection& selection_;
  const Contexts& contexts_;
  const Stacks& stacks_ = contexts_.stacks;
  Time steady_from_ = 0;
  DeviceStream stream_;
  std::vector<SubjectInfo> infos_;  // By subject.
  std::vector<ProcessRef> owners_;
  absl::flat_hash_map<std::string_view, WorkRole> names_;
  // By name, registers, and whether it is selected.
  absl::flat_hash_map<std::tuple<std::uint32_t, std::uint32_t, bool>, std::uint32_t> families_;
  absl::flat_hash_map<std::pair<ContextId, std::uint32_t>, std::uint32_t>
      sites_;  // By subject too.
  DeviceMemory memory_;
  StallLog stalls_{selection_.is_partial()};
  bool in_bursts_ = false;
  bool lacks_start_ = false;
  bool lacks_allocations_ = false;
  bool closed_ = false;
  bool finished_ = false;
  DeviceCounters counters_;  // Last, as its thread reads the stream.
};

}  // namespace utilyze::analysis
