// Works out how much local memory each thread of a launch has.
//
// CUPTI's field for that is always 0, so the driver is asked about each function as it is first
// launched. A record's total tells builds of one name apart. It also holds a share of the driver's
// own, for every thread that the GPU has room for, which grows as modules are loaded.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "capture/core/record_source.h"

namespace utilyze::capture {

/// Where nothing else watches launches, it stops once many in a row have brought no new function,
/// and starts again for a kernel that it cannot tell.
class LocalMemory final : public RecordSource, public nvidia::LaunchListener {
 public:
  using RecordSource::RecordSource;

  Status start() override;
  void set_recording(bool on) override;
  void tick() override;
  void rest() override { set_recording(false); }

  void launch_starting(const nvidia::Launch& launch) override;

  /// `total` is from the launch's record. Empty if it is unknown. Only for the decoding thread.
  std::optional<std::uint32_t> bytes_of(const Shape& shape, DeviceId device, std::uint64_t total);

 private:
  /// docs/overhead.md has the cost of watching one.
  static constexpr std::uint32_t kWatchedLaunches = 20'000;

  struct Reserve {
    std::uint64_t threads = 0;
    std::set<std::uint64_t> drivers_bytes{};  ///< For each thread: all that have been seen.
  };

  Reserve& reserve_of(DeviceId device);
  std::optional<std::uint32_t> work_out(std::uint64_t kernel, Reserve& reserve,
                                        std::uint64_t bytes);

  std::atomic<std::uint32_t> launches_left_ = kWatchedLaunches;
  std::mutex switch_mutex_;
  bool is_recording_ = false;
  bool is_watching_ = false;

  // The decoding thread's.
  std::map<DeviceId, Reserve> reserves_;
  std::unordered_map<std::uint64_t, std::uint32_t> known_;  // By the kernel, device and total.
  std::set<std::uint64_t> missed_;

  std::mutex mutex_;                                          // Innermost.
  std::map<std::uint64_t, std::set<std::uint32_t>> answers_;  // By the kernel's name and block.
};

}  // namespace utilyze::capture
