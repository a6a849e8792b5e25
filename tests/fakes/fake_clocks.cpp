// The part of libnvidia-ml.so.1 that libutilyze uses. The last GPU does not tell its power.
#include <array>
#include <string_view>
#include <thread>

#include "fakes/fake_gpu.h"

namespace {

constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;

std::array<unsigned, fake::kDevices> g_devices{0, 1, 2};
constexpr unsigned kMigInstance = 99;  // It is on the first GPU, and tells nothing itself.

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() {
  fake::machine().inside_nvml = true;
  std::this_thread::sleep_for(fake::machine().nvml_start_up);
  fake::machine().inside_nvml = false;
  FAKE_ENTER(int)
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, const unsigned** device) {
  FAKE_ENTER(int)
  if (std::string_view(uuid).starts_with("MIG-b0")) {
    *device = &kMigInstance;
    return 0;
  }
  if (!std::string_view(uuid).starts_with("GPU-a")) {
    return kNotFound;
  }
  *device = &g_devices.at(uuid[5] - '0');
  return 0;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(const unsigned* instance,
                                                 const unsigned** device) {
  FAKE_ENTER(int)
  *device = g_devices.data();
  return instance == &kMigInstance ? 0 : kNotFound;
}

int nvmlDeviceGetClockInfo(const unsigned* device, int type, unsigned* mhz) {
  FAKE_ENTER(int)
  *mhz = 1000 * type + *device;
  return device == &kMigInstance ? kNotSupported : 0;
}

int nvmlDeviceGetUtilizationRates(const unsigned* /*device*/, unsigned* rates) {
  FAKE_ENTER(int)
  *rates = fake::machine().busy_pct;
  return 0;
}

int nvmlDeviceGetPowerUsage(const unsigned* device, unsigned* milliwatts) {
  FAKE_ENTER(int)
  *milliwatts = 300'000;
  return *device == fake::kDevices - 1 ? kNotSupported : 0;
}

int nvmlDeviceGetEnforcedPowerLimit(const unsigned* /*device*/, unsigned* milliwatts) {
  FAKE_ENTER(int)
  *milliwatts = 700'000;
  return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const unsigned* /*device*/,
                                              unsigned long long* reasons) {
  FAKE_ENTER(int)
  *reasons = 4;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
