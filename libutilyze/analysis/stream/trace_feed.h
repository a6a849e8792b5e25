// Takes one trace's records, and translates its devices, processes and shapes into the report's.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "analysis/memory/memory_feed.h"
#include "analysis/selection/work_selector.h"
#include "analysis/stacks/trace_frames.h"
#include "analysis/stream/device_analysis.h"
#include "analysis/stream/options.h"
#include "analysis/stream/trace_result.h"
#include "analysis/time/mig_power.h"

namespace utilyze::analysis {

/// What gives a device, a metric, an NVTX range or a stack the same number in all traces of a
/// report.
struct Registry {
  explicit Registry(const Selection& selection) : stacks(work.contexts.stacks, selection.own) {}

  /// Devices with the same UUID or, lacking one, the same number and `scope` are one.
  std::shared_ptr<DeviceAnalysis> device(const std::string& host, const std::string& scope,
                                         const Device& record, const Options& options);

  MetricTable metrics;
  Breakdown work;
  RangeTable ranges{work.contexts.ranges};
  StackTable stacks;
  std::map<std::string, std::weak_ptr<DeviceAnalysis>> devices;  ///< They live in their feeds.
  DeviceNumbers device_numbers;
};

/// The times of a selection, on one trace's clock.
Span selected_times(const Selection& selection, const TraceFacts& facts);

class TraceFeed final : public MemoryFeed, SelectedWork {
 public:
  /// `position` is the trace's among those of the report.
  TraceFeed(Registry& registry, const Options& options, std::uint32_t position, std::string path,
            const TraceFacts& facts);

  /// No record that starts before `horizon` is still to come. Gives the time up to which all has
  /// reached the devices.
  Time release(Time horizon);
  /// Once every trace of its devices has released all before `horizon`.
  void advance_devices(Time horizon);
  // Once every trace of its devices has released everything. close() starts the solver early.
  void close();
  /// Returns the devices that no other trace has returned yet.
  std::vector<DeviceResult> finish_devices();
  /// Call it once, after finish_devices().
  TraceResult take_result() { return std::move(result_); }

  /// Equal for any two traces that may have a device in common.
  [[nodiscard]] const std::vector<std::string>& ties() const { return ties_; }
  [[nodiscard]] std::uint64_t kernels_read() const { return kernels_read_; }

  void on_process(const Process& record) override;
  void on_device(const Device& record) override;
  void on_kernel(const Kernel& record) override;
  void on_copy(const Copy& record) override;
  void on_memset(const Memset& record) override;
  void on_sample(const Sample& record) override;
  void on_measurement(const Measurement& record) override;
  void on_range(const Range& record) override;
  void on_launch_call(const LaunchCall& record) override;
  void on_clock_reading(const ClockReading& record) override;
  void on_frame(const Frame& record) override { frames_.add(record); }
  void on_host_sample(const HostSample& record) override;
  void on_allocation(const Allocation& record) override;
  void on_um_allocation(const UmAllocation& record) override;
  void on_stall(const Stall& record) override;
  void on_burst(const Burst& record) override;
  void on_usage(const Usage& record) override;
  void on_pause(const Pause& record) override;
  void on_loss(const Loss& record) override;
  void on_notice(const Notice& record) override;

 protected:
  DeviceId report_id(DeviceId local) override { return device(local).analysis->id(); }
  void consider(const UmEvent& event) override;

 private:
  struct Owner {
    std::uint32_t process = std::numeric_limits<std::uint32_t>::max();  // Among the trace's own.
    bool selected = true;
  };
  struct SubjectKey {
    const Shape* shape = nullptr;
    std::uint32_t process = 0;
    CopyKind kind = CopyKind::kUnknown;
    bool selected = false;

    friend bool operator==(const SubjectKey&, const SubjectKey&) = default;
    template <class Hash>  // NOLINTNEXTLINE(readability-identifier-naming): abseil looks for it.
    friend Hash AbslHashValue(Hash hash, const SubjectKey& key) {
      return Hash::combine(std::move(hash), key.shape, key.process, key.kind, key.selected);
    }
  };
  struct LocalDevice {
    std::uint32_t subject(const SubjectKey& key, std::uint32_t trace);

    std::shared_ptr<DeviceAnalysis> analysis;
    bool selected = true;
    absl::flat_hash_map<SubjectKey, std::uint32_t> subjects{};
    std::vector<std::pair<SubjectKey, std::uint32_t>> latest{};  // By shape id, to save hashing.
  };

  void accept(const Work& work, const Choice& choice) override;
  void accept(const UmEvent& event) override { count(event); }
  void accept(Span window) override;

  LocalDevice& device(DeviceId id);
  void lose(std::string_view kind, std::optional<std::uint64_t> count);
  bool check(Time start, Time end);
  void add(const Work& work);
  /// The part of these times that is selected; empty if there is none.
  [[nodiscard]] Extent selected_part(Time start, Time end) const;
  ContextId context_of(const Work& work, const Choice& choice);
  [[nodiscard]] LaunchSite site(StackId stack) const {
    return {stack, static_cast<std::uint16_t>(position_)};
  }

  Registry& registry_;
  const Options& options_;
  const Selection& selection_;
  std::uint32_t position_;
  TraceResult result_;
  std::uint64_t kernels_read_ = 0;
  TraceFacts facts_;
  Span times_;
  bool has_launches_;
  bool selects_stalls_;
  bool holds_back_;                         // Otherwise work goes straight to its device.
  std::unique_ptr<WorkSelector> selector_;  // Null once finished.
  TraceFrames frames_{registry_.stacks};
  // The context of a stack within a set of ranges, which may name one of XLA's operators.
  absl::flat_hash_map<Context, ContextId> contexts_;
  std::string host_;
  std::string scope_;  // Within which device numbers mean the same GPUs.
  std::vector<std::string> ties_{""};
  std::map<DeviceId, LocalDevice> devices_;
  MigPowerFilter mig_power_;

  std::pair<const DeviceId, LocalDevice>* latest_device_ = nullptr;
  Owner first_owner_;
  std::map<std::uint32_t, Owner> owners_;  // By pid.
  bool has_selected_owner_ = false;
};

}  // namespace utilyze::analysis
