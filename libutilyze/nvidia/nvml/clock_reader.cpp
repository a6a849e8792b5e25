#include "nvidia/nvml/clock_reader.h"

#include <dlfcn.h>

#include <array>
#include <cmath>
#include <memory>

#include "nvidia/nvml/limits.h"
#include "trace/metrics.h"
#ifdef UTILYZE_HAVE_GPM
#include "nvidia/nvml/rates.h"
#endif

namespace utilyze::nvidia {
namespace {

// Of nvmlClockType_t.
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;

template <class Number, class Call, class... Args>
std::optional<std::uint32_t> ask(const Call& call, Args... args) {
  Number value = 0;
  return call(args..., &value).ok() ? std::optional(static_cast<std::uint32_t>(value))
                                    : std::nullopt;
}

std::optional<std::uint32_t> up_to(double most, std::optional<std::uint32_t> value) {
  return value && *value <= most ? value : std::nullopt;
}

std::function<void(std::vector<MetricValue>&)> gpm_reader([[maybe_unused]] void* device) {
#ifdef UTILYZE_HAVE_GPM
  if (const Result<const nvml::Api*> api = nvml::load_api(); api.ok()) {
    const auto gpm =
        std::make_shared<nvml::Gpm>(nvml::Gpu{*api, static_cast<nvmlDevice_t>(device)});
    return [gpm](std::vector<MetricValue>& metrics) {
      if (const Result<nvml::GpmValues> values = gpm->read(); values.ok()) {
        std::ranges::copy(nvml::as_metrics(*values), std::back_inserter(metrics));
      }
    };
  }
#endif
  return {};
}

}  // namespace

ClockReader::ClockReader(const Library& nvml)
    : clock_(nvml, "nvmlDeviceGetClockInfo"),
      power_(nvml, "nvmlDeviceGetPowerUsage"),
      power_limit_(nvml, "nvmlDeviceGetEnforcedPowerLimit"),
      throttle_(nvml, nvml.find("nvmlDeviceGetCurrentClocksEventReasons") != nullptr
                          ? "nvmlDeviceGetCurrentClocksEventReasons"
                          : "nvmlDeviceGetCurrentClocksThrottleReasons"),
      utilisation_(nvml, "nvmlDeviceGetUtilizationRates") {}

Result<ClockReader> ClockReader::open(const std::string& uuid) {
  const Library nvml{dlopen("libnvidia-ml.so.1", RTLD_LAZY)};
  if (nvml.handle == nullptr) {
    return Status::error("the driver's libnvidia-ml.so.1 cannot be loaded");
  }
  UTILYZE_TRY(Function<int()>(nvml, "nvmlInit_v2")());
  ClockReader reader(nvml);
  const Function<int(const char*, void**)> find_device(nvml, "nvmlDeviceGetHandleByUUID");
  UTILYZE_TRY(find_device(uuid.c_str(), &reader.device_));
  if (uuid.starts_with("MIG-")) {  // An instance runs at its GPU's clocks.
    const Function<int(void*, void**)> find_gpu(nvml,
                                                "nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
    UTILYZE_TRY(find_gpu(reader.device_, &reader.device_));
    reader.is_mig_instance_ = true;
  } else {
    reader.add_gpm_ = gpm_reader(reader.device_);
  }
  return reader;
}

std::vector<MetricValue> ClockReader::read_usage() const {
  std::vector<MetricValue> metrics;
  // An nvmlUtilization_t, of which the first number is the GPU's.
  if (std::array<unsigned, 2> rates{};
      !is_mig_instance_ && utilisation_(device_, rates.data()).ok()) {
    if (const Result<double> busy = nvml::possible_pct(rates.front()); busy.ok()) {
      metrics.push_back({metric::kBusy, *busy});
    }
  }
  if (add_gpm_) {
    add_gpm_(metrics);
  }
  return metrics;
}

ClockReading ClockReader::read() const {
  ClockReading reading{
      .sm_mhz = up_to(nvml::kMaxMegahertz, ask<unsigned>(clock_, device_, kSmClock)),
      .memory_mhz = up_to(nvml::kMaxMegahertz, ask<unsigned>(clock_, device_, kMemoryClock)),
      .throttle = ask<unsigned long long>(throttle_, device_)};
  if (!is_mig_instance_) {
    reading.power_mw = up_to(1000 * nvml::kMaxWatts, ask<unsigned>(power_, device_));
    reading.power_limit_mw = up_to(1000 * nvml::kMaxWatts, ask<unsigned>(power_limit_, device_));
  }
  return reading;
}

}  // namespace utilyze::nvidia
