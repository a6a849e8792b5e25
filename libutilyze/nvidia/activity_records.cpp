#include "nvidia/activity_records.h"

#include <limits>
#include <optional>

#include "base/error_codes.h"
#include "nvidia/record_checks.h"
#include "nvidia/record_layouts.h"
#include "trace/cupti_decoding.h"

namespace utilyze::nvidia {
namespace {

std::string_view text(const char* pointer) { return pointer == nullptr ? "" : pointer; }

Dim3 dim3(std::int32_t x, std::int32_t y, std::int32_t z) {
  return {static_cast<std::uint32_t>(x), static_cast<std::uint32_t>(y),
          static_cast<std::uint32_t>(z)};
}

/// The fields that kernels, copies and memsets share.
template <class Work, class Record>
Work work_of(const Record& record, ActivityVisitor& out) {
  return {.device = record.deviceId,
          .stream = record.streamId,
          .start = record.start,
          .end = record.end,
          .correlation = record.correlationId,
          .graph = record.graphId,
          .stack = out.stack_of(record.correlationId, record.graphNodeId)};
}

void read_kernel(const KernelRecord& record,
                 const std::map<std::uint32_t, std::uint32_t>& green_context_sms,
                 ActivityVisitor& out) {
  const auto green = green_context_sms.find(record.contextId);
  Shape shape{
      .name = text(record.name),
      .grid = dim3(record.gridX, record.gridY, record.gridZ),
      .block = dim3(record.blockX, record.blockY, record.blockZ),
      .registers = record.registersPerThread,
      .shared_bytes = record.staticSharedMemory + record.dynamicSharedMemory,
      .sm_count = green == green_context_sms.end() ? std::nullopt : std::optional(green->second)};
  shape.local_bytes = out.local_bytes_of(shape, record.deviceId, record.localMemoryTotal_v2);
  auto kernel = work_of<Kernel>(record, out);
  kernel.shape = &shape;
  out.on_kernel(kernel);
}

/// The number of copies in a batch, which records have had since CUPTI 12.8. Empty for one copy.
std::optional<std::uint32_t> batch_size([[maybe_unused]] const CUpti_Activity& record,
                                        [[maybe_unused]] std::uint32_t version) {
  std::uint64_t count = 1;
#if CUPTI_API_VERSION >= 26
  if (version >= kCupti12u8) {
    count = reinterpret_cast<const CUpti_ActivityMemcpy6&>(record).copyCount;
  }
#endif
  return count > 1 && count <= std::numeric_limits<std::uint32_t>::max()
             ? std::optional(static_cast<std::uint32_t>(count))
             : std::nullopt;
}

template <class Record>
void read_copy(const Record& record, std::optional<std::uint32_t> count, ActivityVisitor& out) {
  auto copy = work_of<Copy>(record, out);
  copy.count = count;
  copy.bytes = std::uint64_t{record.bytes};
  copy.kind = cupti::copy_kind(record.copyKind);
  copy.from_memory = cupti::memory_kind(record.srcKind);
  copy.to_memory = cupti::memory_kind(record.dstKind);
  if constexpr (std::is_same_v<Record, PeerCopyRecord>) {
    copy.from_device = DeviceId{record.srcDeviceId};
    copy.to_device = DeviceId{record.dstDeviceId};
  }
  out.on_copy(copy);
}

void read_memset(const MemsetRecord& record, ActivityVisitor& out) {
  auto memset = work_of<Memset>(record, out);
  memset.bytes = std::uint64_t{record.bytes};
  out.on_memset(memset);
}

void read_marker(const MarkerRecord& record, ActivityVisitor& out) {
  const Mark mark{record.timestamp, text(record.name), text(record.domain),
                  record.objectId.pt.threadId};
  const auto flags = static_cast<unsigned>(record.flags);
  if ((flags & CUPTI_ACTIVITY_FLAG_MARKER_INSTANTANEOUS) != 0) {
    out.on_mark(mark);
  } else if ((flags & (CUPTI_ACTIVITY_FLAG_MARKER_START | CUPTI_ACTIVITY_FLAG_MARKER_END)) != 0) {
    out.on_range_edge({record.id, (flags & CUPTI_ACTIVITY_FLAG_MARKER_START) != 0, mark});
  }
}

void read_memory(const MemoryRecord& record, ActivityVisitor& out) {
  if (cupti::memory_kind(record.memoryKind) != MemoryKind::kManaged) {
    return;
  }
  if (record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) {
    out.on_um_allocation({record.timestamp, record.address, record.bytes, text(record.name),
                          out.stack_of(record.correlationId, 0)});
  } else if (record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE) {
    out.on_um_free({record.timestamp, record.address});
  }
}

void read_unified_memory(const UmRecord& record, Visitor& out) {
  cupti::deliver({record.counterKind, record.value, record.start, record.end, record.address,
                  record.srcId, record.dstId, record.flags},
                 out);
}

}  // namespace

void ActivityReader::read_record(const CUpti_Activity& record, ActivityVisitor& out) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_KERNEL:
      read_kernel(reinterpret_cast<const KernelRecord&>(record), green_context_sms_, out);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      read_copy(reinterpret_cast<const CopyRecord&>(record), batch_size(record, api_.version), out);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      read_copy(reinterpret_cast<const PeerCopyRecord&>(record), std::nullopt, out);
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      read_memset(reinterpret_cast<const MemsetRecord&>(record), out);
      break;
    case CUPTI_ACTIVITY_KIND_MARKER:
      read_marker(reinterpret_cast<const MarkerRecord&>(record), out);
      break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      read_memory(reinterpret_cast<const MemoryRecord&>(record), out);
      break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      read_unified_memory(reinterpret_cast<const UmRecord&>(record), out);
      break;
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      if (const auto& context = reinterpret_cast<const ContextRecord&>(record);
          api_.version >= kCupti12u6 && context.isGreenContext != 0 &&
          context.numMultiprocessors != 0) {
        green_context_sms_[std::uint32_t{context.contextId}] = context.numMultiprocessors;
      }
      break;
    default:
      if (record.kind == kGreenContextKind) {
        if (const auto& green = reinterpret_cast<const GreenContextRecord&>(record);
            green.sm_count != 0) {
          green_context_sms_[green.context] = green.sm_count;
        }
      }
      break;
  }
}

BufferSummary ActivityReader::read(std::span<std::uint8_t> buffer, ActivityVisitor& out) {
  BufferSummary summary;
  CUpti_Activity* record = nullptr;
  while (!buffer.empty()) {
    const Status next = api_.cuptiActivityGetNextRecord(buffer.data(), buffer.size(), &record);
    if (!next.ok()) {
      summary.whole = next.is(cupti_code(CUPTI_ERROR_MAX_LIMIT_REACHED));
      break;
    }
    if (api_.version < kFirstUnknownCupti || is_plausible(*record)) {
      read_record(*record, out);
    } else {
      ++summary.implausible;
    }
    ++summary.records;
  }
  return summary;
}

}  // namespace utilyze::nvidia
