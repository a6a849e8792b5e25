#include "capture/launches/local_memory.h"

#include "nvidia/device.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxAsked = 64;
/// The driver rounds a thread's local memory up to this.
constexpr std::uint64_t kGranule = 16;
constexpr std::uint64_t kMaxLocalBytes = 512U << 10U;

}  // namespace

void LocalMemory::watch(bool on) {
  if (is_watching_.exchange(on) != on) {
    static_cast<void>(on ? hooks_.enable(*this, {}) : hooks_.disable(*this));
  }
}

Status LocalMemory::start() {
  set_recording(window_.is_open());
  return {};
}

void LocalMemory::set_recording(bool on) { watch(on && !is_settled_); }

void LocalMemory::tick() {
  if (is_settled_) {
    watch(false);
  }
}

void LocalMemory::launch_starting(const nvidia::Launch& launch) {
  std::unique_lock lock(mutex_);
  if (launch.function == nullptr || asked_.size() == kMaxAsked ||
      !asked_.insert(launch.function).second) {
    return;
  }
  lock.unlock();
  const std::optional<std::uint32_t> bytes = nvidia::local_bytes_of(api_, launch.function);
  lock.lock();
  answers_.emplace(launch.shape.name, bytes);
}

LocalMemory::Reserve& LocalMemory::reserve_of(DeviceId device) {
  Reserve*& reserve = by_device_[device];
  if (reserve == nullptr) {
    const auto attribute = [&](CUdevice_attribute id) {
      return nvidia::device_attribute(api_, device, id).value_or(0);
    };
    const std::array model{attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                           attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)};
    reserve = &by_model_[model];
    reserve->threads = std::uint64_t{model[0]} * model[1];
  }
  return *reserve;
}

void LocalMemory::learn(Reserve& reserve, std::string_view kernel, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto answer = answers_.find(kernel);
  if (answer != answers_.end() || asked_.size() == kMaxAsked) {
    is_settled_ = true;
  }
  if (const auto asked = answer == answers_.end() ? std::nullopt : answer->second) {
    if (const std::uint64_t own = (*asked + kGranule - 1) / kGranule * kGranule; own <= bytes) {
      reserve.drivers_bytes = bytes - own;
    }
  }
}

std::optional<std::uint32_t> LocalMemory::bytes_of(std::string_view kernel, DeviceId device,
                                                   std::uint64_t total) {
  Reserve& reserve = reserve_of(device);
  if (total == 0 || reserve.threads == 0 || total % reserve.threads != 0) {
    is_settled_ = true;  // No answer of the driver's would help.
    return std::nullopt;
  }
  const std::uint64_t bytes = total / reserve.threads;
  if (!reserve.drivers_bytes) {
    learn(reserve, kernel, bytes);
  }
  const std::optional<std::uint64_t> drivers = reserve.drivers_bytes;
  return drivers && bytes >= *drivers && bytes - *drivers <= kMaxLocalBytes
             ? std::optional<std::uint32_t>(bytes - *drivers)
             : std::nullopt;
}

}  // namespace utilyze::capture
