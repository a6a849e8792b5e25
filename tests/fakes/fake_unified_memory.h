// Raw unified-memory records, as CUPTI writes them.
#pragma once

#include "fakes/fake_gpu.h"

namespace fake {

struct UmEvent {
  CUpti_ActivityUnifiedMemoryCounterKind kind;
  std::uint64_t address = 0;
  std::uint64_t value = 0;
  std::uint32_t source = 0;  // Real records give the host as 0, like the first GPU.
  std::uint32_t destination = 0;
  std::uint32_t flags = 0;
};

inline constexpr auto kToGpu = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
inline constexpr auto kToCpu = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
inline constexpr auto kBetweenGpus = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD;
inline constexpr auto kCpuFault = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT;
inline constexpr auto kGpuFault = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT;
inline constexpr auto kThrashing = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING;
inline constexpr auto kThrottling = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THROTTLING;
inline constexpr auto kRemoteMap = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_REMOTE_MAP;

/// A time later than any that it gave before.
inline std::uint64_t next_instant() {
  static std::uint64_t last = 0;
  return last = std::max(last + 100, now());
}

inline void emit_um(const UmEvent& event) {
  CUpti_ActivityUnifiedMemoryCounter3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  record.counterKind = event.kind;
  record.start = next_instant();
  record.end = event.kind == kCpuFault ? 0 : record.start + 50;
  record.address = event.address;
  record.value = event.value;
  record.srcId = event.source;
  record.dstId = event.destination;
  record.flags = event.flags;
  emit(record);
}

inline void emit_memory(CUpti_ActivityMemoryOperationType operation, std::uint64_t address,
                        std::uint64_t bytes,
                        CUpti_ActivityMemoryKind kind = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED) {
  CUpti_ActivityMemory4 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memoryOperationType = operation;
  record.memoryKind = kind;
  record.address = address;
  record.bytes = bytes;
  record.timestamp = next_instant();
  emit(record);
}

}  // namespace fake
