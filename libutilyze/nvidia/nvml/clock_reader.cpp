#include "nvidia/nvml/clock_reader.h"

#include <dlfcn.h>

#include <array>
#include <cmath>
#include <memory>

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

std::function<void(std::vector<MetricValue>&)> gpm_reader([[maybe_unused]] void* device) {
#ifdef UTILYZE_HAVE_GPM
  if (const Result<const nvml::Api*> api = nvml::load_api(); api.ok()) {
    const auto gpm =
        std::make_shared<nvml::Gpm>(nvml::Gpu{*api, static_cast<nvmlDevice_t>(device)});
    return [gpm](std::vector<MetricValue>& metrics) {
      const Result<nvml::GpmValues> values = gpm->read();
      for (const auto& [key, member] : {std::pair(metric::kSmActive, &nvml::GpmValues::sm),
                                        {metric::kWarpsActive, &nvml::GpmValues::occupancy},
                                        {metric::kTensorActive, &nvml::GpmValues::tensor},
                                        {metric::kDramActive, &nvml::GpmValues::dram}}) {
        if (values.ok() && ((*values).*member).ok()) {
          metrics.push_back({key, std::round(*((*values).*member) * 10) / 10});
        }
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
  if (uuid.starts_with("MIG-")) {  // Clocks and power are those of the whole GPU.
    const Function<int(void*, void**)> find_gpu(nvml,
                                                "nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
    UTILYZE_TRY(find_gpu(reader.device_, &reader.device_));
    reader.utilisation_ = {{}, "nvmlDeviceGetUtilizationRates"};  // It would be the others' too.
  } else {
    reader.add_gpm_ = gpm_reader(reader.device_);
  }
  return reader;
}

std::vector<MetricValue> ClockReader::read_usage() const {
  std::vector<MetricValue> metrics;
  // An nvmlUtilization_t, of which the first number is the GPU's.
  if (std::array<unsigned, 2> rates{}; utilisation_(device_, rates.data()).ok()) {
    metrics.push_back({metric::kBusy, static_cast<double>(rates.front())});
  }
  if (add_gpm_) {
    add_gpm_(metrics);
  }
  return metrics;
}

ClockReading ClockReader::read() const {
  return {.sm_mhz = ask<unsigned>(clock_, device_, kSmClock),
          .memory_mhz = ask<unsigned>(clock_, device_, kMemoryClock),
          .power_mw = ask<unsigned>(power_, device_),
          .power_limit_mw = ask<unsigned>(power_limit_, device_),
          .throttle = ask<unsigned long long>(throttle_, device_)};
}

}  // namespace utilyze::nvidia
