// `exact` counters: a Range Profiler range around each chosen launch, on the launching thread.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "capture/core/record_source.h"
#include "capture/exact/launch_selector.h"
#include "capture/exact/measured_device.h"

namespace utilyze::capture {

/// Lock order: a device's launch lock, then mutex_, then the recorder's lock.
class ExactCollector final : public RecordSource, public nvidia::LaunchListener {
 public:
  ExactCollector(const Shared& shared, MeasurementJoin& join);

  /// Enables the launch hook, and starts the thread that reads the values in batches.
  Status start() override;
  void context_ending(const EndingContext& ending) override;
  bool catch_up() override;
  /// Each block measures its own launches of a shape.
  void block_begins() override;
  void finish() override;

  void launch_starting(const nvidia::Launch& launch) override;
  void launch_returned(bool succeeded) override;
  void stream_capture_changed(bool began) override;

 private:
  MeasuredDevice& gpu(DeviceId device);
  std::vector<MeasuredDevice*> gpus();
  template <class Action>
  void with_each_device(const Action& action);
  void run_timer(const Signal& stop);
  void collect(bool capture_is_yet_to_begin);
  bool wants(const nvidia::Launch& launch, DeviceId device);
  void skipped(std::string_view code, std::string_view message, std::string_view fix = "");

  MeasurementJoin& join_;
  Worker timer_;
  std::atomic<int> stream_captures_ = 0;
  std::atomic<bool> finished_ = false;

  std::mutex mutex_;
  LaunchSelector selector_;
  std::map<DeviceId, MeasuredDevice> gpus_;
};

}  // namespace utilyze::capture
