#include "nvidia/device.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.h"

namespace utilyze::nvidia {
namespace {

constexpr std::uint32_t kWarpSize = 32;

std::string name_of_device(const Api& api, DeviceId device) {
  std::array<char, 256> name{};
  const Status named =
      api.cuDeviceGetName(name.data(), name.size() - 1, static_cast<CUdevice>(device));
  return named.ok() ? name.data() : "";
}

/// The driver has no attribute for this. An instance has a UUID other than its GPU's, and a name
/// such as "NVIDIA A100 MIG 1g.5gb".
bool is_mig_instance(const Api& api, DeviceId device, const CUuuid& uuid) {
  CUuuid whole{};
  return (api.whole_gpu_uuid(&whole, static_cast<CUdevice>(device)).ok() &&
          !std::ranges::equal(whole.bytes, uuid.bytes)) ||
         name_of_device(api, device).find(" MIG ") != std::string::npos;
}

std::vector<CUdevice> devices_with_primary_contexts(const Api& api) {
  int count = 0;
  static_cast<void>(api.cuDeviceGetCount(&count));
  std::vector<CUdevice> devices;
  for (CUdevice device = 0; device < count; ++device) {
    unsigned flags = 0;
    int is_active = 0;
    if (api.cuDevicePrimaryCtxGetState(device, &flags, &is_active).ok() && is_active != 0) {
      devices.push_back(device);
    }
  }
  return devices;
}

}  // namespace

std::string uuid_of(const Api& api, DeviceId device) {
  CUuuid uuid{};
  if (!api.device_uuid(&uuid, static_cast<CUdevice>(device)).ok()) {
    return {};
  }
  std::string text = hex_digits({std::begin(uuid.bytes), std::end(uuid.bytes)});
  for (const std::size_t dash : {20, 16, 12, 8}) {
    text.insert(dash, 1, '-');
  }
  return (is_mig_instance(api, device, uuid) ? "MIG-" : "GPU-") + text;
}

std::optional<std::uint32_t> device_attribute(const Api& api, DeviceId device,
                                              CUdevice_attribute attribute) {
  int value = 0;
  if (!api.cuDeviceGetAttribute(&value, attribute, static_cast<CUdevice>(device)).ok()) {
    return std::nullopt;
  }
  return value;
}

// A launch takes a CUkernel, which belongs to no context, in place of a function too.
std::optional<std::uint32_t> local_bytes_of(const Api& api, CUfunction function) {
  int bytes = 0;
  const auto ask = [&] {
    return api.cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function).ok();
  };
  return ask() || (api.cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(function)).ok() &&
                   ask())
             ? std::optional<std::uint32_t>(bytes)
             : std::nullopt;
}

void describe_device(const Api& api, DeviceId device, Visitor& out) {
  const auto attribute = [&](CUdevice_attribute id) { return device_attribute(api, device, id); };
  const std::string name = name_of_device(api, device);
  const std::string uuid = uuid_of(api, device);
  const auto threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  out.on_device({
      .id = device,
      .name = name,
      .uuid = uuid,
      .sm_count = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .max_warps_per_sm = threads ? std::optional(*threads / kWarpSize) : std::nullopt,
      .max_blocks_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      .registers_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      .shared_bytes_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .reserved_shared_bytes_per_block =
          attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
      .compute_major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
      .compute_minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
  });
}

bool sees_one_device(const Api& api) {
  int count = 0;
  return api.cuDeviceGetCount(&count).ok() && count == 1;
}

bool has_primary_context(const Api& api) { return !devices_with_primary_contexts(api).empty(); }

std::map<CUcontext, DeviceId> existing_contexts(const Api& api) {
  std::map<CUcontext, DeviceId> contexts;
  CUcontext context = nullptr;
  for (const CUdevice device : devices_with_primary_contexts(api)) {
    if (api.cuDevicePrimaryCtxRetain(&context, device).ok()) {
      contexts[context] = device;
      static_cast<void>(api.cuDevicePrimaryCtxRelease(device));
    }
  }
  if (DeviceId device = 0; api.cuCtxGetCurrent(&context).ok() && context != nullptr &&
                           api.cuptiGetDeviceId(context, &device).ok()) {
    contexts.try_emplace(context, device);
  }
  return contexts;
}

std::optional<std::uint64_t> free_memory(const Api& api, CUcontext context) {
  std::size_t free = 0;
  std::size_t total = 0;
  const CurrentContext current(api, context);
  return current.is_current() && api.cuMemGetInfo_v2(&free, &total).ok() ? std::optional(free)
                                                                         : std::nullopt;
}

void synchronise_context(const Api& api, CUcontext context) {
  if (const CurrentContext current(api, context); current.is_current()) {
    static_cast<void>(api.cuCtxSynchronize());
  }
}

void exempt_thread_from_stream_capture(const Api& api) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  static_cast<void>(api.cuThreadExchangeStreamCaptureMode(&mode));
}

CurrentContext::~CurrentContext() {
  if (CUcontext popped = nullptr; pushed_) {
    static_cast<void>(api_.cuCtxPopCurrent(&popped));
  }
}

}  // namespace utilyze::nvidia
