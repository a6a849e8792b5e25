// Takes one trace's records, and translates its devices, processes and shapes into the report's.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/memory/memory_replay.h"
#include "analysis/selection/work_selector.h"
#include "analysis/stacks/trace_frames.h"
#include "analysis/stream/device_analysis.h"
#include "analysis/stream/thread_feed.h"
#include "analysis/time/mig_power.h"

namespace utilyze::analysis {

/// The times of a selection, on one trace's clock.
Extent selected_times(const Selection& selection, const TraceFacts& facts);

class TraceFeed final : public Visitor, SelectedWork {
 public:
  TraceFeed(Registry& registry, std::string path, const TraceFacts& facts);

  /// No record that starts before `horizon` is still to come. Gives the time up to which all has
  /// reached the devices.
  Time release(Time horizon);
  /// Once every trace of its devices has released all before `horizon`.
  void advance_devices(Time horizon);
  // Once every trace of its devices has released everything. close() starts the solver early.
  void close();
  /// Adds the devices to the profile, unless another trace has done so.
  void finish_devices();
  /// Adds all that is left. Call it once for each trace, in their order.
  void finish();

  /// Equal for any two traces that may have a device in common.
  [[nodiscard]] const std::vector<std::string>& ties() const { return ties_; }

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
  void on_thread(const Thread& record) override { threads_.add(record); }
  void on_thread_sample(const ThreadSample& record) override;
  void on_timed_launch(const TimedLaunch& record) override;
  void on_collective(const Collective& record) override;
  void on_last_call(const LastCall& record) override;
  void on_allocation(const Allocation& record) override;
  void on_um_allocation(const UmAllocation& record) override;
  void on_um_free(const UmFree& record) override;
  void on_um_fault(const UmFault& record) override;
  void on_um_migration(const UmMigration& record) override;
  void on_um_remote_map(const UmRemoteMap& record) override;
  void on_um_thrashing(const UmThrashing& record) override;
  void on_um_throttle(const UmThrottle& record) override;
  void on_stall(const Stall& record) override;
  void on_burst(const Burst& record) override;
  void on_usage(const Usage& record) override;
  void on_pause(const Pause& record) override;
  void on_loss(const Loss& record) override;
  void on_notice(const Notice& record) override;

 private:
  struct Owner {
    std::uint32_t process = 0;  // Its place in `processes_`.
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
    std::shared_ptr<DeviceAnalysis> analysis;
    bool selected = true;
    absl::flat_hash_map<SubjectKey, std::uint32_t> subjects{};
    std::vector<std::pair<SubjectKey, std::uint32_t>> latest{};  // By shape id, to save hashing.
  };

  void accept(const Work& work, const Choice& choice) override;
  void accept(const UmEvent& event) override { replay_.add(event); }
  void accept(Extent window) override;

  LocalDevice& device(DeviceId id);
  std::uint32_t subject_of(LocalDevice& local, const SubjectKey& key);
  void lose(std::string_view kind, std::optional<std::uint64_t> count);
  bool check(Time start, Time end);
  void add(const Work& work);
  void add(UmEvent event);
  /// The part of these times that is selected; empty if there is none.
  [[nodiscard]] Extent selected_part(Time start, Time end) const;
  ContextId context_of(const Work& work, const Choice& choice);

  Registry& registry_;
  const Options& options_ = registry_.options;
  const Selection& selection_ = options_.selection;
  std::size_t position_;  // Among the traces of the report.
  std::string path_;
  // The first is no process of the report. It gets the work for which the trace names none.
  std::deque<ProcessRow> processes_{ProcessRow{}};
  std::vector<NoticeRow> notices_;
  Bursts bursts_;
  LastCalls last_calls_;
  ThreadFeed threads_{registry_.threads};
  MemoryReplay replay_{options_.watched_address};
  UnifiedMemory unified_memory_;
  bool is_own_ = false;  // libutilyze recorded it.
  bool complete_ = true;
  bool memory_recorded_ = true;
  TraceFacts facts_;
  Extent times_;
  bool selects_stalls_;
  bool holds_back_;                         // Otherwise work goes straight to its device.
  std::unique_ptr<WorkSelector> selector_;  // Null once finished.
  TraceFrames frames_{registry_.stacks, registry_.profile.work.contexts.operators};
  StallPlaces stall_places_{frames_, registry_.stacks.owner()};
  std::uint64_t last_call_ = 0;  // The correlation of the latest work that began an operator.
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
