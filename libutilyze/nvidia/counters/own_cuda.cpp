#include "nvidia/counters/own_cuda.h"

#include "base/error_codes.h"
#include "nvidia/activity.h"
#include "nvidia/counters/metric_choice.h"
#include "nvidia/device.h"

namespace utilyze::nvidia {

Result<DeviceId> OwnCuda::ordinal_of(const std::string& uuid) const {
  if (const auto found = ordinals.find(uuid); found != ordinals.end()) {
    return found->second;
  }
  return Status::error("CUDA does not see this GPU; check CUDA_VISIBLE_DEVICES");
}

Result<OwnCuda> start_own_cuda() {
  const Api api = load_driver_api();
  if (api.driver.handle == nullptr) {
    return Status::error("the driver's libcuda.so.1 was not found");
  }
  int version = 0;
  int count = 0;
  UTILYZE_TRY(api.cuInit(0));
  UTILYZE_TRY(api.cuDriverGetVersion(&version));
  UTILYZE_TRY(api.cuDeviceGetCount(&count));
  OwnCuda cuda{version, {}};
  for (int device = 0; device < count; ++device) {
    cuda.ordinals[uuid_of(api, device)] = device;
  }
  return cuda;
}

Result<MetricSet> prepare_sampling(const Api& api, DeviceId device) {
  Result<MetricChoice> choice =
      choose_device_metrics(api, CUPTI_PROFILER_TYPE_PM_SAMPLING, device, {});
  UTILYZE_TRY(choice.status());
  return std::move(choice->set);
}

Status try_unified_memory(const Api& api, const OwnCuda& cuda) {
  for (const auto& [uuid, device] : cuda.ordinals) {
    if (device_attribute(api, device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) == 0U) {
      return Status::error("the GPU cannot fault on managed memory",
                           cupti_code(CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE));
    }
  }
  return enable_activity(api, ActivityGroup::kUnifiedMemory);
}

}  // namespace utilyze::nvidia
