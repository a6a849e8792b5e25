#include "nvidia/nvml/api.h"

#include <dlfcn.h>

#include <string>

#include "base/error_codes.h"

namespace utilyze::nvml {
namespace {

const char* plain_words(nvmlReturn_t result) {
  switch (result) {
    case NVML_ERROR_NOT_SUPPORTED:
      return "this GPU does not report it";
    case NVML_ERROR_NO_PERMISSION:
      return "the driver does not let this user ask";
    case NVML_ERROR_FUNCTION_NOT_FOUND:
      return "the driver is too old to report it";
    case NVML_ERROR_GPU_IS_LOST:
      return "the GPU has fallen off the bus";
    case NVML_ERROR_RESET_REQUIRED:
      return "the GPU needs a reset";
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return "no NVIDIA driver is running";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return "the driver's libraries and its kernel module are of different versions";
    case NVML_ERROR_OPERATING_SYSTEM:
      return "the system blocks access to the GPUs";
    default:
      return nullptr;
  }
}

}  // namespace

Status failure(void* library, const char* function, nvmlReturn_t result) {
  if (const char* words = plain_words(result)) {
    return Status::error(words, nvml_code(result));
  }
  auto* describe = reinterpret_cast<decltype(&nvmlErrorString)>(dlsym(library, "nvmlErrorString"));
  return Status::error(std::string(function) + " returned " +
                           (describe != nullptr ? describe(result) : std::to_string(result)),
                       nvml_code(result));
}

Result<const Api*> load_api() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  if (library == nullptr) {
    const char* reason = dlerror();
    return Status::error(
        std::string("no NVIDIA driver was found (") + (reason != nullptr ? reason : "") + ")",
        nvml_code(NVML_ERROR_LIBRARY_NOT_FOUND));
  }
  static const Api api{library};
  UTILYZE_TRY(api.nvmlInit_v2());
  return &api;
}

const char* driver_fix(const Status& failed) {
  switch (failed.code()) {
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return "Reboot, or reload the nvidia module, to finish the driver's upgrade.";
    case NVML_ERROR_OPERATING_SYSTEM:
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_GPU_NOT_FOUND:
      return "Run this inside a job that has GPUs, as with srun --overlap --jobid N, and check "
             "that /dev/nvidia* can be opened.";
    default:
      return "Run this on a node with GPUs and NVIDIA's driver; start a container with them "
             "(docker --gpus all, apptainer --nv).";
  }
}

}  // namespace utilyze::nvml
