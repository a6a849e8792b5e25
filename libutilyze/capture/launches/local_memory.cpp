#include "capture/launches/local_memory.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.h"
#include "nvidia/device.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxEntries = 1U << 16U;
constexpr std::size_t kCachedFunctions = 1024;

/// As the driver reserves it.
std::uint64_t rounded_up(std::uint32_t bytes) {
  constexpr std::uint64_t kGranule = 16;
  return (bytes + kGranule - 1) / kGranule * kGranule;
}

std::uint64_t key_of(const Shape& shape) {
  return mixed(std::hash<std::string_view>()(shape.name), shape.block.x);
}

/// False if this thread has lately launched the function. A handle can be used again for another
/// one once its module is gone.
bool is_new_to_thread(const nvidia::Launch& launch) {
  static thread_local std::array<std::uint64_t, kCachedFunctions> seen{};
  const std::uint64_t key =
      mixed(mixed(reinterpret_cast<std::uintptr_t>(launch.function), launch.shape.name.size()),
            launch.shape.block.x);
  return std::exchange(seen.at((key >> 32U) % seen.size()), key) != key;
}

}  // namespace

Status LocalMemory::start() {
  hooks_.overhear(*this);
  set_recording(window_.is_open());
  return {};
}

void LocalMemory::set_recording(bool on) {
  std::unique_lock lock(switch_mutex_);
  is_recording_ = on;
  lock.unlock();
  tick();
}

void LocalMemory::tick() {
  const std::scoped_lock lock(switch_mutex_);
  if (const bool on = is_recording_ && launches_left_ > 0; std::exchange(is_watching_, on) != on) {
    static_cast<void>(on ? hooks_.enable(*this, {}) : hooks_.disable(*this));
  }
}

void LocalMemory::launch_starting(const nvidia::Launch& launch) {
  if (const std::uint32_t left = launches_left_.load(std::memory_order_relaxed); left > 0) {
    launches_left_.store(left - 1, std::memory_order_relaxed);
  }
  if (launch.function == nullptr || !is_new_to_thread(launch)) {
    return;
  }
  if (const std::optional<std::uint32_t> bytes = nvidia::local_bytes_of(api_, launch.function)) {
    const std::scoped_lock lock(mutex_);
    if (answers_.size() < kMaxEntries && answers_[key_of(launch.shape)].insert(*bytes).second) {
      launches_left_ = kWatchedLaunches;
    }
  }
}

LocalMemory::Reserve& LocalMemory::reserve_of(DeviceId device) {
  const auto [entry, is_new] = reserves_.try_emplace(device);
  if (is_new) {
    const auto attribute = [&](CUdevice_attribute id) -> std::uint64_t {
      return nvidia::device_attribute(api_, device, id).value_or(0);
    };
    entry->second.threads = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                            attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  }
  return entry->second;
}

// `bytes` is 0 if the total is no multiple of the threads.
std::optional<std::uint32_t> LocalMemory::work_out(std::uint64_t kernel, Reserve& reserve,
                                                   std::uint64_t bytes) {
  const auto fits = [&](std::uint32_t own) {
    return reserve.drivers_bytes.contains(bytes - rounded_up(own));
  };
  const std::scoped_lock lock(mutex_);
  const auto found = answers_.find(kernel);
  if (found == answers_.end()) {
    return fits(0) ? std::optional<std::uint32_t>(0) : std::nullopt;
  }
  const std::set<std::uint32_t>& builds = found->second;
  if (const std::uint32_t own = *builds.begin(); builds.size() == 1) {
    if (bytes > rounded_up(own)) {
      reserve.drivers_bytes.insert(bytes - rounded_up(own));
    }
    return own;
  }
  const auto build = std::ranges::find_if(builds, fits);
  return build == builds.end() ? std::nullopt : std::optional(*build);
}

std::optional<std::uint32_t> LocalMemory::bytes_of(const Shape& shape, DeviceId device,
                                                   std::uint64_t total) {
  const std::uint64_t kernel = key_of(shape);
  const std::uint64_t key = mixed(mixed(mixed(kernel, device), total), shape.registers.value_or(0));
  if (const auto found = known_.find(key); found != known_.end()) {
    return found->second;
  }
  Reserve& reserve = reserve_of(device);
  const bool divides = reserve.threads > 0 && total % reserve.threads == 0;
  const std::optional<std::uint32_t> bytes =
      work_out(kernel, reserve, divides ? total / reserve.threads : 0);
  if (bytes && known_.size() < kMaxEntries) {
    known_.emplace(key, *bytes);
  } else if (!bytes && missed_.size() < kMaxEntries && missed_.insert(kernel).second) {
    launches_left_ = kWatchedLaunches;
  }
  return bytes;
}

}  // namespace utilyze::capture
