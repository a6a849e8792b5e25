// `sampled` counters: a thread for each device that has a context. It takes the samples from
// `utilyze-sampler` or, if that cannot run, from CUPTI in this process.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "capture/core/record_source.h"
#include "capture/sampled/sample_sink.h"

namespace utilyze::capture {

class SampleCollector final : public RecordSource {
 public:
  /// Sampling within this process attaches CUPTI for good, so it takes `may_run_in_host`.
  SampleCollector(const Shared& shared, const ContextTable& contexts, SamplerSettings sampling,
                  bool may_run_in_host);

  /// Takes the device's counters and gives them back. False if that fails, which a notice explains.
  bool are_counters_free(DeviceId device);

  /// Whether CUPTI's profiler has been started in this process.
  [[nodiscard]] bool has_run_in_host() const { return has_run_in_host_; }

  /// Starts the sampler early, so that its start-up runs beside the driver's and not after it.
  void context_requested(DeviceId device) override;

  /// Blocks the application until the sampler runs or has failed, so that the first kernels are
  /// covered, but no longer than UTILYZE_SAMPLER_WAIT.
  void context_created(const NewContext& created) override;

  /// With a device's last context, drains its sampler and gives the counters back.
  void context_ending(const EndingContext& ending) override;

  /// Blocks until the samplers that rest have gone on.
  void set_recording(bool on) override;

  /// Waits for each sampler's next decode, and asks nothing more of CUPTI.
  bool catch_up() override;

  void rest() override;
  void finish() override;

 private:
  struct DeviceThread;
  struct Counters;

  /// Starts the device's sampler in the background, unless it has one.
  void start_sampler(DeviceId device, bool is_probe = false);
  /// Null if the device has no sampler.
  std::shared_ptr<DeviceThread> await_sampler(DeviceId device, Clock::duration limit);
  void stop_sampler(DeviceId device);

  const ContextTable& contexts_;
  const SamplerSettings sampling_;
  const bool may_run_in_host_;
  std::atomic<bool> has_run_in_host_ = false;

  std::mutex mutex_;  // Never held while waiting.
  std::map<DeviceId, std::shared_ptr<DeviceThread>> threads_;
  std::map<DeviceId, std::shared_ptr<Counters>> counters_;
  bool finished_ = false;
};

}  // namespace utilyze::capture
