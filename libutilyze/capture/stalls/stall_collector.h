// `stalls`: PC sampling of the first context on each device.
//
// Switching it off while another thread launches a kernel deadlocks the host, in CUPTI 13.0. So it
// runs from a context's creation to its end, and the window only filters its samples.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "capture/core/record_source.h"
#include "capture/stalls/source_lines.h"

namespace utilyze::capture {

class StallCollector final : public RecordSource, public nvidia::LaunchListener {
 public:
  /// `are_counters_free` tells whether no process samples a device.
  StallCollector(const Shared& shared, FrameTable& frames,
                 std::function<bool(DeviceId)> are_counters_free);

  Status start() override;
  void context_created(const NewContext& created) override;
  void context_ending(const EndingContext& ending) override;
  /// These two are called inside CUPTI's resource callbacks.
  void module_loaded(std::string_view cubin);
  void module_unloading();
  bool catch_up() override;
  void finish() override;

  void launch_starting(const nvidia::Launch& /*launch*/) override { has_launched_ = true; }

 private:
  using Counts = std::map<std::string, std::uint64_t>;  // By reason.

  struct SampledDevice {
    CUcontext context = nullptr;
    std::unique_ptr<nvidia::PcSampler> sampler;
    Time since = 0;
    std::map<nvidia::Instruction, Counts> unwritten{};
  };

  [[nodiscard]] nvidia::PcSampler::Visit counter_of(SampledDevice& device) const;
  void collect(DeviceId id, SampledDevice& device);
  void write(DeviceId id, SampledDevice& device);
  void stop(DeviceId id, SampledDevice& device);
  void collect_all(bool writes, Clock::duration max_wait = kStepTimeout);

  std::function<bool(DeviceId)> are_counters_free_;
  std::atomic<bool> has_launched_ = false;
  std::atomic<bool> has_missed_an_end_ = false;  // So any of the contexts may be gone.
  FrameTable& frames_;
  SourceLines lines_;
  Worker worker_;

  // Held across CUPTI's calls. An application thread may come with a lock that those need, so
  // nobody waits for it without a limit.
  std::timed_mutex mutex_;
  std::map<DeviceId, SampledDevice> devices_;
};

}  // namespace utilyze::capture
