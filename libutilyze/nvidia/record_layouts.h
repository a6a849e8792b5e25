// The structs by which we read CUPTI's activity records.
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include <cstddef>
#include <cstdint>

namespace utilyze::nvidia {

// A loaded CUPTI emits only its newest structs. From 12.0 to 13.2 those only append to the ones
// below, as far as the fields that we read go, so these serve for every version.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;
using MarkerRecord = CUpti_ActivityMarker2;
using MemoryRecord = CUpti_ActivityMemory3;
using UmRecord = CUpti_ActivityUnifiedMemoryCounter2;
using ContextRecord = CUpti_ActivityContext3;

/// From 13.2, a green context has a record of this kind and no ContextRecord. Older headers lack
/// both the kind and the struct, of which this is the start.
inline constexpr auto kGreenContextKind = static_cast<CUpti_ActivityKind>(59);
struct GreenContextRecord {
  CUpti_ActivityKind kind;
  std::uint32_t context;
  std::uint32_t parent_context;
  std::uint32_t device;
  std::uint32_t tpc_count;
  std::uint16_t sm_count;
};

#if CUPTI_API_VERSION >= 130200
static_assert(kGreenContextKind == CUPTI_ACTIVITY_KIND_GREEN_CONTEXT);
static_assert(offsetof(GreenContextRecord, context) ==
              offsetof(CUpti_ActivityGreenContext, contextId));
static_assert(offsetof(GreenContextRecord, sm_count) ==
              offsetof(CUpti_ActivityGreenContext, numMultiprocessors));
#endif
#if CUPTI_API_VERSION >= 130000
static_assert(offsetof(KernelRecord, graphId) == offsetof(CUpti_ActivityKernel10, graphId));
static_assert(offsetof(KernelRecord, localMemoryTotal_v2) ==
              offsetof(CUpti_ActivityKernel10, localMemoryTotal_v2));
static_assert(offsetof(CopyRecord, graphId) == offsetof(CUpti_ActivityMemcpy6, graphId));
static_assert(offsetof(MemoryRecord, name) == offsetof(CUpti_ActivityMemory4, name));
static_assert(offsetof(UmRecord, flags) == offsetof(CUpti_ActivityUnifiedMemoryCounter3, flags));
#endif

}  // namespace utilyze::nvidia
