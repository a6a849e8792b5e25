// CUPTI's and the driver's functions, found at run time. Nothing links against either library: the
// application's own copy of CUPTI must be the one in use, whatever its version.
#pragma once

#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <cupti_version.h>
#include <utilyze/records.h>
#include <utilyze/status.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "base/error_codes.h"

namespace utilyze::nvidia {

// Values of cuptiGetVersion.
inline constexpr std::uint32_t kCupti12u0 = 18;
inline constexpr std::uint32_t kCupti12u6 = 24;
inline constexpr std::uint32_t kCupti12u8 = 26;
inline constexpr std::uint32_t kCupti13u0 = 130000;
inline constexpr std::uint32_t kCupti13u0Update1 = 130001;
inline constexpr std::uint32_t kCupti13u2 = 130200;
inline constexpr std::uint32_t kCupti13u3 = 130300;
inline constexpr std::uint32_t kCupti14u0 = 140000;
/// From this release on, we have not seen the layouts of the activity records.
inline constexpr std::uint32_t kFirstUnknownCupti = kCupti13u3;

/// "13.0 update 1", from the value of cuptiGetVersion.
std::string cupti_release(std::uint32_t version);

/// CUPTI_ERROR_INVALID_CHIP_NAME, which older headers lack.
inline constexpr int kInvalidChipName = 46;

/// The handle of a loaded library, and its own way to name an error.
struct Library {
  void* handle = nullptr;
  bool is_driver = false;
  /// Set once CUPTI has shut itself down after a fatal error. Every call then fails without being
  /// made.
  std::atomic<bool>* closed = nullptr;

  [[nodiscard]] void* find(const char* name) const;
  Status failure(const char* function, int result) const;
};

template <class Signature>
class Function;

/// One function of a library. Calling it when it is missing is a failure like any other.
template <class Return, class... Args>
class Function<Return(Args...)> {
 public:
  Function(const Library& library, const char* name)
      : library_(library),
        name_(name),
        pointer_(reinterpret_cast<Return (*)(Args...)>(library.find(name))) {}

  Status operator()(Args... args) const {
    if (pointer_ == nullptr) {
      return Status::error(std::string(name_) + " is missing", kMissingFunction);
    }
    if (library_.closed != nullptr && library_.closed->load(std::memory_order_relaxed)) {
      return Status::error("CUPTI has shut itself down");
    }
    const auto result = static_cast<int>(pointer_(args...));
    return result == 0 ? Status() : library_.failure(name_, result);
  }

  /// Null if missing.
  [[nodiscard]] auto pointer() const { return pointer_; }

 private:
  Library library_;
  const char* name_;
  Return (*pointer_)(Args...);
};

/// CUpti_SubscriberParams of CUPTI 13.0, which older headers lack.
struct SubscriberNames {
  std::size_t size;
  const char* ours;
  char* holder;
  std::size_t holder_size;
};

// The detour through UTILYZE_QUOTE lets cuda.h first rename a function to its _v2 symbol.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared.
#define UTILYZE_QUOTE(name) #name
#define UTILYZE_CUPTI(name) \
  Function<decltype(::name)> name { cupti, #name }
#define UTILYZE_DRIVER(name) \
  Function<decltype(::name)> name { driver, UTILYZE_QUOTE(name) }
// NOLINTEND(bugprone-macro-parentheses)

struct Api {
  Library cupti;
  Library driver;
  std::string cupti_path{};
  std::uint32_t version = 0;

  UTILYZE_CUPTI(cuptiGetVersion);
  UTILYZE_CUPTI(cuptiGetTimestamp);
  UTILYZE_CUPTI(cuptiGetDeviceId);
  UTILYZE_CUPTI(cuptiSetThreadIdType);
  UTILYZE_CUPTI(cuptiSubscribe);
  Function<CUptiResult(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, SubscriberNames*)>
      subscribe_v2{cupti, "cuptiSubscribe_v2"};
  UTILYZE_CUPTI(cuptiUnsubscribe);
  UTILYZE_CUPTI(cuptiFinalize);
  UTILYZE_CUPTI(cuptiEnableCallback);
  UTILYZE_CUPTI(cuptiEnableDomain);
  UTILYZE_CUPTI(cuptiGetCallbackName);
  UTILYZE_CUPTI(cuptiGetGraphNodeId);
  Function<CUptiResult(void*)> nvtx_initialize{cupti, "cuptiNvtxInitialize"};
  Function<CUptiResult(void*)> nvtx_initialize2{cupti, "cuptiNvtxInitialize2"};

  UTILYZE_CUPTI(cuptiActivityRegisterCallbacks);
  UTILYZE_CUPTI(cuptiActivitySetAttribute);
  UTILYZE_CUPTI(cuptiActivityEnable);
  UTILYZE_CUPTI(cuptiActivityDisable);
  UTILYZE_CUPTI(cuptiActivityFlushAll);
  UTILYZE_CUPTI(cuptiActivityGetNextRecord);
  UTILYZE_CUPTI(cuptiActivityGetNumDroppedRecords);
  UTILYZE_CUPTI(cuptiActivityConfigureUnifiedMemoryCounter);

  UTILYZE_CUPTI(cuptiProfilerInitialize);
  UTILYZE_CUPTI(cuptiDeviceGetChipName);
  UTILYZE_CUPTI(cuptiProfilerHostInitialize);
  UTILYZE_CUPTI(cuptiProfilerHostDeinitialize);
  UTILYZE_CUPTI(cuptiProfilerHostConfigAddMetrics);
  UTILYZE_CUPTI(cuptiProfilerHostGetConfigImageSize);
  UTILYZE_CUPTI(cuptiProfilerHostGetConfigImage);
  UTILYZE_CUPTI(cuptiProfilerHostGetNumOfPasses);
  UTILYZE_CUPTI(cuptiProfilerHostGetBaseMetrics);
  UTILYZE_CUPTI(cuptiProfilerHostEvaluateToGpuValues);

  UTILYZE_CUPTI(cuptiPmSamplingEnable);
  UTILYZE_CUPTI(cuptiPmSamplingDisable);
  UTILYZE_CUPTI(cuptiPmSamplingSetConfig);
  UTILYZE_CUPTI(cuptiPmSamplingStart);
  UTILYZE_CUPTI(cuptiPmSamplingStop);
  UTILYZE_CUPTI(cuptiPmSamplingGetCounterDataSize);
  UTILYZE_CUPTI(cuptiPmSamplingCounterDataImageInitialize);
  UTILYZE_CUPTI(cuptiPmSamplingDecodeData);
  UTILYZE_CUPTI(cuptiPmSamplingGetCounterDataInfo);
  UTILYZE_CUPTI(cuptiPmSamplingCounterDataGetSampleInfo);

  UTILYZE_CUPTI(cuptiRangeProfilerEnable);
  UTILYZE_CUPTI(cuptiRangeProfilerDisable);
  UTILYZE_CUPTI(cuptiRangeProfilerSetConfig);
  UTILYZE_CUPTI(cuptiRangeProfilerStart);
  UTILYZE_CUPTI(cuptiRangeProfilerStop);
  UTILYZE_CUPTI(cuptiRangeProfilerPushRange);
  UTILYZE_CUPTI(cuptiRangeProfilerPopRange);
  UTILYZE_CUPTI(cuptiRangeProfilerGetCounterDataSize);
  UTILYZE_CUPTI(cuptiRangeProfilerCounterDataImageInitialize);
  UTILYZE_CUPTI(cuptiRangeProfilerDecodeData);
  UTILYZE_CUPTI(cuptiRangeProfilerGetCounterDataInfo);

  UTILYZE_CUPTI(cuptiPCSamplingEnable);
  UTILYZE_CUPTI(cuptiPCSamplingDisable);
  UTILYZE_CUPTI(cuptiPCSamplingGetNumStallReasons);
  UTILYZE_CUPTI(cuptiPCSamplingGetStallReasons);
  UTILYZE_CUPTI(cuptiPCSamplingSetConfigurationAttribute);
  UTILYZE_CUPTI(cuptiPCSamplingGetData);
  UTILYZE_CUPTI(cuptiGetCubinCrc);

  UTILYZE_DRIVER(cuInit);
  UTILYZE_DRIVER(cuDriverGetVersion);
  UTILYZE_DRIVER(cuDeviceGetCount);
  UTILYZE_DRIVER(cuDeviceGetName);
  UTILYZE_DRIVER(cuDeviceGetAttribute);
  Function<CUresult(CUuuid*, CUdevice)> device_uuid{driver, "cuDeviceGetUuid_v2"};
  /// The first version of the function gives the whole GPU's UUID for a MIG instance.
  Function<CUresult(CUuuid*, CUdevice)> whole_gpu_uuid{driver, "cuDeviceGetUuid"};
  UTILYZE_DRIVER(cuDevicePrimaryCtxGetState);
  UTILYZE_DRIVER(cuDevicePrimaryCtxRetain);
  UTILYZE_DRIVER(cuDevicePrimaryCtxRelease);
  UTILYZE_DRIVER(cuCtxGetCurrent);
  UTILYZE_DRIVER(cuCtxPushCurrent);
  UTILYZE_DRIVER(cuCtxPopCurrent);
  UTILYZE_DRIVER(cuCtxSynchronize);
  UTILYZE_DRIVER(cuFuncGetAttribute);
  UTILYZE_DRIVER(cuKernelGetFunction);
  UTILYZE_DRIVER(cuMemGetInfo_v2);
  UTILYZE_DRIVER(cuPointerGetAttributes);
  UTILYZE_DRIVER(cuThreadExchangeStreamCaptureMode);
};

#undef UTILYZE_CUPTI
#undef UTILYZE_DRIVER
#undef UTILYZE_QUOTE

/// Loads the driver and CUPTI for good. `cupti_path`, if not empty, replaces the search for CUPTI,
/// but never a copy that the application has loaded.
Result<Api> load_api(const std::string& cupti_path);

/// The driver alone: every function of CUPTI is missing.
Api load_driver_api();

/// A profiler call's parameters, zeroed, and sized up to the last field that we use. Later headers
/// append fields; giving their size would make an older CUPTI refuse the call.
template <class Params, class Last>
Params params_up_to(Last Params::* last) {
  Params params{};
  const auto offset = reinterpret_cast<char*>(&(params.*last)) - reinterpret_cast<char*>(&params);
  params.structSize = static_cast<std::size_t>(offset) + sizeof(Last);
  return params;
}

}  // namespace utilyze::nvidia
