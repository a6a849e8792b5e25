#include "nvidia/api.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/error_codes.h"
#include "nvidia/library_search.h"

namespace utilyze::nvidia {
namespace {

constexpr int kNewestMajor = 13;

/// CUPTI cannot be newer than the driver. Without a driver, any call of CUPTI 13.2 overflows the
/// stack.
Result<int> newest_usable_major(const Library& driver) {
  const Function<decltype(cuDriverGetVersion)> get_version(driver, "cuDriverGetVersion");
  if (get_version.pointer() == nullptr) {
    return Status::error("the driver's libcuda.so.1 was not found", kDriverFailure);
  }
  int version = 0;
  const CUresult result = get_version.pointer()(&version);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    return Status::error("libcuda.so.1 is the toolkit's stub, not the driver", kDriverFailure);
  }
  return result == CUDA_SUCCESS ? std::min(version / 1000, kNewestMajor) : kNewestMajor;
}

}  // namespace

void* Library::find(const char* name) const {
  return handle == nullptr ? nullptr : dlsym(handle, name);
}

Status Library::failure(const char* function, int result) const {
  const char* name = nullptr;
  if (is_driver) {
    if (auto* describe = reinterpret_cast<decltype(&cuGetErrorName)>(find("cuGetErrorName"))) {
      describe(static_cast<CUresult>(result), &name);
    }
  } else if (auto* describe =
                 reinterpret_cast<decltype(&cuptiGetResultString)>(find("cuptiGetResultString"))) {
    describe(static_cast<CUptiResult>(result), &name);
  }
  return Status::error(std::string(function) + " returned " +
                           (name != nullptr ? name : "error " + std::to_string(result)),
                       is_driver ? kDriverFailure : cupti_code(result));
}

std::string cupti_release(std::uint32_t version) {
  if (version >= kCupti13u0) {
    return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) +
           (version % 100 == 0 ? "" : " update " + std::to_string(version % 100));
  }
  // Until then the number only counted changes of the interface.
  if (version >= kCupti12u8) {
    return version == kCupti12u8 ? "12.8" : "12.9";
  }
  return version >= kCupti12u6 ? "12.6" : "12.0 to 12.5";
}

Api load_driver_api() { return {.cupti = {}, .driver = {dlopen("libcuda.so.1", RTLD_LAZY), true}}; }

Result<Api> load_api(const std::string& cupti_path) {
  const Library driver = load_driver_api().driver;
  const Result<int> major = newest_usable_major(driver);
  UTILYZE_TRY(major.status());
  const Result<LoadedCupti> found = load_cupti(cupti_path, *major);
  UTILYZE_TRY(found.status());
  static std::atomic<bool> closed = false;
  Api api{.cupti = {found->handle, false, &closed}, .driver = driver, .cupti_path = found->path};
  UTILYZE_TRY(api.cuptiGetVersion(&api.version));
  // Outside this range the activity records may be laid out otherwise than we read them.
  if (api.version < kCupti12u0 || api.version >= kCupti14u0) {
    return Status::error(api.cupti_path + " has CUPTI API version " + std::to_string(api.version) +
                         ", which is not that of CUDA 12 or 13");
  }
  return api;
}

}  // namespace utilyze::nvidia
