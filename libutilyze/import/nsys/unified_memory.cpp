#include <algorithm>

#include "import/nsys/events.h"
#include "trace/losses.h"
#include "trace/vocabulary.h"

namespace utilyze::import::nsys {
namespace {

constexpr std::int64_t kManaged = 4;
constexpr std::int64_t kManagedStatic = 6;
constexpr std::int64_t kAllocation = 0;
constexpr std::int64_t kDeallocation = 1;

Processor gpu_or_unknown(std::optional<DeviceId> device) {
  return device ? Processor::gpu(*device) : Processor{};
}

std::pair<Processor, Processor> ends_of(const Machine& machine, const Row& row) {
  const std::optional<DeviceId> own = machine.device(row, "deviceId");
  const std::optional<DeviceId> from = machine.device(row, "srcDeviceId");
  const std::optional<DeviceId> to = machine.device(row, "dstDeviceId");
  if (row.number("copyKind") == kMigrationToGpu) {
    return {Processor::cpu(), gpu_or_unknown(to ? to : own)};
  }
  if (row.number("copyKind") == kMigrationToCpu) {
    return {gpu_or_unknown(from ? from : own), Processor::cpu()};
  }
  // deviceId is one of the two ends, so it can stand for one only if the other is known to differ.
  const auto other_than = [&](std::optional<DeviceId> end) {
    return end && end != own ? own : std::nullopt;
  };
  return {gpu_or_unknown(from ? from : other_than(to)), gpu_or_unknown(to ? to : other_than(from))};
}

void read_memory_usage(Export& from, const Row& row) {
  if (row.number("memKind") != kManaged && row.number("memKind") != kManagedStatic) {
    return;
  }
  from.unified_memory_pids.insert(pid_in(row));
  const std::optional<std::int64_t> start = row.number("start");
  const std::optional<std::int64_t> operation = row.number("memoryOperationType");
  const std::uint64_t address = row.bits("address");
  const auto bytes = narrow<std::uint64_t>(row.number("bytes"));
  if (operation == kAllocation && address != 0 && bytes) {
    from.events.add(UmAllocation{0, address, *bytes, from.string(row, "name")}, start, start);
  } else if (operation == kDeallocation && address != 0) {
    from.events.add(UmFree{0, address}, start, start);
  } else {
    from.events.lose(loss::kUnusableEvents);
  }
}

}  // namespace

// Nsight Systems numbers causes and accesses as our enumerations do.
void read_migration(Export& from, const Row& row) {
  const auto bytes = narrow<std::uint64_t>(row.number("bytes"));
  if (!bytes) {
    from.events.lose(loss::kUnusableEvents);
    return;
  }
  const auto [source, destination] = ends_of(from.machine, row);
  const UmMigration migration{
      .from = source,
      .to = destination,
      .address = row.bits("virtualAddress"),
      .bytes = *bytes,
      .cause = enum_from_number<MigrationCause>(row.bits("migrationCause"))};
  from.unified_memory_pids.insert(pid_in(row));
  from.migrated_on_fault = from.migrated_on_fault || migration.cause == MigrationCause::kFault;
  from.events.add(migration, row.number("start"), row.number("end"));
}

void read_unified_memory(Export& from) {
  from.database.each_row(kGpuFaults, [&](const Row& row) {
    const std::int64_t count =
        std::max<std::int64_t>(row.number("numberOfPageFaults").value_or(1), 1);
    from.unified_memory_pids.insert(pid_in(row));
    from.events.add(UmFault{.processor = gpu_or_unknown(from.machine.device(row, "deviceId")),
                            .address = row.bits("address"),
                            .access = enum_from_number<Access>(row.bits("faultAccessType")),
                            .count = static_cast<std::uint64_t>(count)},
                    row.number("start"), row.number(row.has("end") ? "end" : "start"));
  });
  from.database.each_row(kCpuFaults, [&](const Row& row) {
    from.unified_memory_pids.insert(pid_in(row));
    from.events.add(UmFault{.processor = Processor::cpu(),
                            .address = row.bits("address"),
                            .pc = row.bits("originalFaultPc")},
                    row.number("start"), row.number("start"));
  });
  from.database.each_row("CUDA_GPU_MEMORY_USAGE_EVENTS",
                         [&](const Row& row) { read_memory_usage(from, row); });
}

}  // namespace utilyze::import::nsys
