#include <fmt/format.h>

#include <unordered_set>

#include "import/common/cupti_tables.h"
#include "import/nsys/events.h"
#include "trace/cupti_decoding.h"

namespace utilyze::import::nsys {
namespace {

/// Nsight Systems has no number for unknown memory, so its numbers are CUPTI's less one.
MemoryKind memory_kind(const Row& row, std::string_view column) {
  const auto number = narrow<std::uint64_t>(row.number(column));
  return number ? cupti::memory_kind(*number + 1) : MemoryKind::kUnknown;
}

/// Fills in what kernels, copies and memsets have in common.
template <class Work>
void add_work(Export& from, const Row& row, Work work) {
  work.stream = narrow<std::uint64_t>(row.number("streamId")).value_or(0);
  work.correlation = from.machine.correlation(row, "globalPid");
  work.graph = narrow<std::uint32_t>(row.number("graphId")).value_or(0);
  from.events.add_work(work, from.machine.device(row, "deviceId"), row.number("start"),
                       row.number("end"));
}

std::string_view kernel_name(Export& from, const Row& row) {
  // The demangled name comes first because it is the one that `nsys stats` prints.
  for (const char* column : {"demangledName", "mangledName", "shortName", "name"}) {
    if (const std::string_view name = from.string(row, column); !name.empty()) {
      return name;
    }
  }
  return {};
}

/// By default Nsight Systems records a graph's launch as one event, without its kernels. It becomes
/// one launch of unknown geometry, since the GPU would otherwise seem idle during it.
void read_graph(Export& from, const Row& row) {
  ++from.opaque_graphs;
  if (row.has("end")) {
    const std::string name = fmt::format("CUDA graph {}", row.bits("graphId"));
    add_work(from, row, Kernel{.shape = from.events.intern({.name = name})});
  }
}

void read_copy(Export& from, const Row& row) {
  const std::int64_t kind = row.number("copyKind").value_or(0);
  if (kind >= kMigrationToGpu && kind <= kMigrationBetweenGpus) {
    read_migration(from, row);
    return;
  }
  Copy copy{.bytes = narrow<std::uint64_t>(row.number("bytes")),
            .kind = cupti::copy_kind(static_cast<std::uint64_t>(kind)),
            .from_memory = memory_kind(row, "srcKind"),
            .to_memory = memory_kind(row, "dstKind")};
  if (kind == kPeerCopy) {
    copy.from_device = from.machine.device(row, "srcDeviceId");
    copy.to_device = from.machine.device(row, "dstDeviceId");
  }
  add_work(from, row, copy);
}

}  // namespace

void read_work(Export& from) {
  std::unordered_set<std::uint64_t> graphs_with_kernels;  // By the correlation of their launch.
  from.database.each_row(kKernels, [&](const Row& row) {
    add_work(from, row, Kernel{.shape = from.events.intern(shape_in(row, kernel_name(from, row)))});
    if (row.bits("graphId") != 0 || row.bits("graphNodeId") != 0) {
      graphs_with_kernels.insert(from.machine.correlation(row, "globalPid"));
    }
  });
  graphs_with_kernels.erase(0);
  from.database.each_row(kGraphs, [&](const Row& row) {
    if (!graphs_with_kernels.contains(from.machine.correlation(row, "globalPid"))) {
      read_graph(from, row);
    }
  });
  from.database.each_row(kCopies, [&](const Row& row) { read_copy(from, row); });
  from.database.each_row(kMemsets, [&](const Row& row) {
    add_work(from, row, Memset{.bytes = narrow<std::uint64_t>(row.number("bytes"))});
  });
}

}  // namespace utilyze::import::nsys
