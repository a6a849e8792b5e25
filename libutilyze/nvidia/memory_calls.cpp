#include "nvidia/memory_calls.h"

#include <cupti.h>

#include <array>

namespace utilyze::nvidia {
namespace {

#define UTILYZE_ID(name) CUPTI_DRIVER_TRACE_CBID_##name

using Kind = MemoryCall::Kind;

constexpr std::array kMemoryFunctions{UTILYZE_ID(cuMemAlloc_v2),
                                      UTILYZE_ID(cuMemAllocPitch_v2),
                                      UTILYZE_ID(cuMemAllocAsync),
                                      UTILYZE_ID(cuMemAllocAsync_ptsz),
                                      UTILYZE_ID(cuMemAllocFromPoolAsync),
                                      UTILYZE_ID(cuMemAllocFromPoolAsync_ptsz),
                                      UTILYZE_ID(cuMemFree_v2),
                                      UTILYZE_ID(cuMemFreeAsync),
                                      UTILYZE_ID(cuMemFreeAsync_ptsz),
                                      UTILYZE_ID(cuMemCreate),
                                      UTILYZE_ID(cuMemRetainAllocationHandle),
                                      UTILYZE_ID(cuMemRelease),
                                      UTILYZE_ID(cuMemMap),
                                      UTILYZE_ID(cuMemUnmap)};

template <class Params>
const Params& params_of(const CUpti_CallbackData& data) {
  return *static_cast<const Params*>(data.functionParams);
}

/// `context` is null for a pool's memory, which outlives its context.
std::optional<MemoryCall> allocation(const Api& api, const CUpti_CallbackData& data,
                                     const CUdeviceptr* address, std::uint64_t bytes,
                                     CUcontext context) {
  DeviceId device = 0;
  if (bytes == 0 || !api.cuptiGetDeviceId(data.context, &device).ok()) {
    return std::nullopt;
  }
  return MemoryCall{Kind::kAllocate, *address, bytes, 0, device, context};
}

// A pool can be on any GPU, whatever the current context, and can hold the host's or managed
// memory. The driver leaves the attributes of an address that it does not know at 0, as it may for
// one that a graph is going to allocate. That memory is taken to be on the current GPU.
std::optional<MemoryCall> pool_allocation(const Api& api, const CUpti_CallbackData& data,
                                          const CUdeviceptr* address, std::uint64_t bytes) {
  if (bytes == 0) {
    return std::nullopt;
  }
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, attributes.size()> values{&type, &is_managed, &device};
  if (!api.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), *address)
           .ok() ||
      type == 0) {
    return allocation(api, data, address, bytes, nullptr);
  }
  if (type != CU_MEMORYTYPE_DEVICE || is_managed != 0 || device < 0) {
    return std::nullopt;
  }
  return MemoryCall{Kind::kAllocate, *address, bytes, 0, static_cast<DeviceId>(device)};
}

}  // namespace

std::span<const CUpti_driver_api_trace_cbid> memory_functions() { return kMemoryFunctions; }

std::optional<MemoryCall> read_memory_entry(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  switch (id) {
    case UTILYZE_ID(cuMemFree_v2):
      return MemoryCall{Kind::kFree, params_of<cuMemFree_v2_params>(data).dptr};
    case UTILYZE_ID(cuMemFreeAsync):
    case UTILYZE_ID(cuMemFreeAsync_ptsz):
      return MemoryCall{Kind::kFree, params_of<cuMemFreeAsync_params>(data).dptr};
    case UTILYZE_ID(cuMemRelease):
      return MemoryCall{.kind = Kind::kRelease,
                        .handle = params_of<cuMemRelease_params>(data).handle};
    case UTILYZE_ID(cuMemUnmap): {
      const auto& params = params_of<cuMemUnmap_params>(data);
      return MemoryCall{Kind::kUnmap, params.ptr, params.size};
    }
    default:
      return std::nullopt;
  }
}

std::optional<MemoryCall> read_memory_exit(const Api& api, CUpti_CallbackId id,
                                           const CUpti_CallbackData& data) {
  switch (id) {
    case UTILYZE_ID(cuMemAlloc_v2): {
      const auto& params = params_of<cuMemAlloc_v2_params>(data);
      return allocation(api, data, params.dptr, params.bytesize, data.context);
    }
    case UTILYZE_ID(cuMemAllocPitch_v2): {
      const auto& params = params_of<cuMemAllocPitch_v2_params>(data);
      return allocation(api, data, params.dptr, *params.pPitch * params.Height, data.context);
    }
    case UTILYZE_ID(cuMemAllocAsync):
    case UTILYZE_ID(cuMemAllocAsync_ptsz): {
      const auto& params = params_of<cuMemAllocAsync_params>(data);
      return pool_allocation(api, data, params.dptr, params.bytesize);
    }
    case UTILYZE_ID(cuMemAllocFromPoolAsync):
    case UTILYZE_ID(cuMemAllocFromPoolAsync_ptsz): {
      const auto& params = params_of<cuMemAllocFromPoolAsync_params>(data);
      return pool_allocation(api, data, params.dptr, params.bytesize);
    }
    case UTILYZE_ID(cuMemCreate): {
      const auto& params = params_of<cuMemCreate_params>(data);
      const CUmemLocation& location = params.prop->location;
      return location.type == CU_MEM_LOCATION_TYPE_DEVICE
                 ? std::optional(MemoryCall{Kind::kCreate, 0, params.size, *params.handle,
                                            static_cast<DeviceId>(location.id)})
                 : std::nullopt;
    }
    case UTILYZE_ID(cuMemRetainAllocationHandle): {
      const auto& params = params_of<cuMemRetainAllocationHandle_params>(data);
      return MemoryCall{Kind::kRetain, reinterpret_cast<std::uintptr_t>(params.addr), 0,
                        *params.handle};
    }
    case UTILYZE_ID(cuMemMap): {
      const auto& params = params_of<cuMemMap_params>(data);
      return MemoryCall{Kind::kMap, params.ptr, params.size, params.handle};
    }
    default:
      return std::nullopt;
  }
}

std::optional<MemoryCall> read_memory_failure(const Api& api, CUpti_CallbackId id,
                                              const CUpti_CallbackData& data) {
  MemoryCall call{.kind = Kind::kFail};
  switch (id) {
    case UTILYZE_ID(cuMemAlloc_v2):
      call.bytes = params_of<cuMemAlloc_v2_params>(data).bytesize;
      break;
    case UTILYZE_ID(cuMemAllocAsync):
    case UTILYZE_ID(cuMemAllocAsync_ptsz):
      call.bytes = params_of<cuMemAllocAsync_params>(data).bytesize;
      break;
    case UTILYZE_ID(cuMemAllocFromPoolAsync):
    case UTILYZE_ID(cuMemAllocFromPoolAsync_ptsz):
      call.bytes = params_of<cuMemAllocFromPoolAsync_params>(data).bytesize;
      break;
    case UTILYZE_ID(cuMemCreate):
      call.bytes = params_of<cuMemCreate_params>(data).size;
      break;
    default:
      return std::nullopt;
  }
  return api.cuptiGetDeviceId(data.context, &call.device).ok() ? std::optional(call) : std::nullopt;
}

#undef UTILYZE_ID

}  // namespace utilyze::nvidia
