// Works out how much local memory each thread of a launch has.
//
// CUPTI's field for that is always 0. Its total for the launch is right, but holds a share of the
// driver's own for every thread that the GPU has room for. So the driver is asked about the first
// kernels, and one of their records then tells that share.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "capture/core/record_source.h"

namespace utilyze::capture {

class LocalMemory final : public RecordSource, public nvidia::LaunchListener {
 public:
  using RecordSource::RecordSource;

  Status start() override;
  void set_recording(bool on) override;
  void tick() override;
  void rest() override { watch(false); }

  void launch_starting(const nvidia::Launch& launch) override;

  /// From the total in a kernel's record. Empty if it is unknown. Only for the decoding thread.
  std::optional<std::uint32_t> bytes_of(std::string_view kernel, DeviceId device,
                                        std::uint64_t total);

 private:
  /// GPUs of one model have the same.
  struct Reserve {
    std::uint64_t threads = 0;
    std::optional<std::uint64_t> drivers_bytes{};  ///< For each.
  };

  void watch(bool on);
  Reserve& reserve_of(DeviceId device);
  void learn(Reserve& reserve, std::string_view kernel, std::uint64_t bytes);

  std::atomic<bool> is_watching_ = false;
  std::atomic<bool> is_settled_ = false;
  std::map<DeviceId, Reserve*> by_device_;
  std::map<std::array<std::uint32_t, 4>, Reserve> by_model_;

  std::mutex mutex_;  // Innermost.
  std::set<CUfunction> asked_;
  // Of the builds that an autotuner gives one name, the first is also recorded first.
  std::map<std::string, std::optional<std::uint32_t>, std::less<>> answers_;
};

}  // namespace utilyze::capture
