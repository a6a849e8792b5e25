// The stand-in libcuda.so.1.
#include <cstdio>
#include <cstring>
#include <utility>

#include "fakes/fake_gpu.h"

namespace {

thread_local CUcontext t_current = nullptr;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {

// The tests of `utilyze` have a cuInit of their own.
__attribute__((weak)) CUresult cuInit(unsigned /*flags*/) {
  FAKE_ENTER(CUresult)
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  FAKE_ENTER(CUresult)
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  FAKE_ENTER(CUresult)
  *count = fake::machine().visible_devices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  FAKE_ENTER(CUresult)
  static_cast<void>(std::snprintf(name, size, "Fake GPU %c", 'A' + device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  FAKE_ENTER(CUresult)
  std::memset(uuid->bytes, (fake::machine().mig ? 0xb0 : 0xa0) + device, sizeof uuid->bytes);
  return CUDA_SUCCESS;
}

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  FAKE_ENTER(CUresult)
  std::memset(uuid->bytes, 0xa0 + device, sizeof uuid->bytes);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  FAKE_ENTER(CUresult)
  const std::map<CUdevice_attribute, int> attributes{
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, fake::kSms},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 2'000'000},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, fake::machine().compute_major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0}};
  if (device >= fake::kDevices || !attributes.contains(attribute)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *value = attributes.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  FAKE_ENTER(CUresult)
  if (attribute != CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *value = *reinterpret_cast<const int*>(function);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  FAKE_ENTER(CUresult)
  *flags = 0;
  *active = fake::machine().primary_contexts.contains(device) ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  FAKE_ENTER(CUresult)
  if (!fake::machine().primary_contexts.contains(device)) {
    fake::violation("a context was created on a GPU that the application does not use");
  }
  ++fake::machine().context_references;
  *context = fake::machine().primary_contexts.at(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  FAKE_ENTER(CUresult)
  if (--fake::machine().context_references < 0) {
    fake::violation("the application's reference to its context was released");
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  FAKE_ENTER(CUresult)
  *context = t_current;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  FAKE_ENTER(CUresult)
  t_current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  FAKE_ENTER(CUresult)
  *context = std::exchange(t_current, nullptr);
  return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  FAKE_ENTER(CUresult)
  const auto& pointers = fake::machine().pointers;
  const auto pointer = pointers.contains(address) ? pointers.at(address) : fake::Pointer{-2, 0};
  const std::map<CUpointer_attribute, unsigned> known{
      {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer.type},
      {CU_POINTER_ATTRIBUTE_IS_MANAGED, pointer.is_managed},
      {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer.device}};
  for (unsigned at = 0; at < count; ++at) {
    *static_cast<unsigned*>(values[at]) = known.at(attributes[at]);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  FAKE_ENTER(CUresult)
  *free = fake::machine().free_bytes;
  *total = 80'000'000'000;
  return t_current == nullptr ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  {
    FAKE_ENTER(CUresult)
  }
  if (t_current == nullptr) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  fake::synchronize(t_current);
  return CUDA_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
