// Records each GPU's clocks and power a few times a second, on a thread of ours. On demand it also
// watches their use, which goes on between bursts.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "capture/clocks/usage_watch.h"
#include "capture/core/record_source.h"
#include "nvidia/nvml/clock_reader.h"

namespace utilyze::capture {

class ClockCollector final : public RecordSource {
 public:
  using RecordSource::RecordSource;

  UsageWatch usage;

  /// Starts reading a new device's clocks, without waiting for NVML.
  void context_created(const NewContext& created) override;

  void finish() override { worker_.stop(); }

 private:
  void run(const Signal& stop);
  Result<nvidia::ClockReader> open(DeviceId device, const std::string& uuid);
  void read_usage(DeviceId device, const nvidia::ClockReader& reader, Time since);
  void give_up(DeviceId device, const Status& cause);

  Worker worker_;

  std::mutex mutex_;                       // Taken before the recorder's lock.
  std::map<DeviceId, std::string> added_;  // The UUIDs of devices that are not yet opened.
  bool started_ = false;
};

}  // namespace utilyze::capture
