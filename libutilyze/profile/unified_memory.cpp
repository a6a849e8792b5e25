#include "profile/unified_memory.h"

#include <tuple>

namespace utilyze {

void Traffic::add(const Traffic& more) {
  add_members(*this, more, &Traffic::faults, &Traffic::migrated_bytes, &Traffic::stall_ns);
}

void UnifiedMemory::add(const UnifiedMemory& more) {
  const auto route = [](const MigrationRow& row) { return std::tie(row.from, row.to, row.cause); };
  add_rows(migrations, more.migrations, route, [](MigrationRow& sum, const MigrationRow& row) {
    add_members(sum, row, &MigrationRow::count, &MigrationRow::bytes);
  });
  std::ranges::sort(migrations, {}, route);
  const auto kind = [](const FaultRow& row) { return std::tie(row.processor, row.access); };
  add_rows(faults, more.faults, kind,
           [](FaultRow& sum, const FaultRow& row) { add_to(sum.count, row.count); });
  std::ranges::sort(faults, {}, kind);
  add_members(evictions, more.evictions, &EvictionFates::used_by_other_gpu,
              &EvictionFates::used_by_same_gpu, &EvictionFates::used_by_cpu,
              &EvictionFates::prefetched_to_other_gpu, &EvictionFates::prefetched_to_same_gpu,
              &EvictionFates::never_seen_again);
  for (const auto& [gpus, bytes] : more.sharing) {
    sharing[gpus] += bytes;
  }
  for (const auto& [processor, held] : more.residency) {
    residency[processor].final_bytes += held.final_bytes;
    residency[processor].peak_bytes += held.peak_bytes;
  }
  for (const auto& [name, traffic] : more.kernels) {
    kernels[name].add(traffic);
    kernels[name].ambiguous |= traffic.ambiguous;
  }
  is_whole = is_whole && more.is_whole;
  has_pages = has_pages && more.has_pages;
  add_rows(
      bounces, more.bounces,
      [](const Bounce& row) { return std::tie(row.pid, row.address, row.bytes, row.processors); },
      [](Bounce& sum, const Bounce& row) {
        add_members(sum, row, &Bounce::moves, &Bounce::cost_ns);
      });
  keep_largest(bounces, &Bounce::cost_ns, kMaxBounces);
  allocations.insert(allocations.end(), more.allocations.begin(), more.allocations.end());
  history.insert(history.end(), more.history.begin(), more.history.end());
  add_members(*this, more, &UnifiedMemory::evicted_bytes, &UnifiedMemory::unlocated_events,
              &UnifiedMemory::thrashing_events, &UnifiedMemory::throttled_ns);
}

void UnifiedMemory::renumber(const std::map<DeviceId, DeviceId>& ids) {
  const auto move = [&](Processor& processor) {
    if (const auto id = ids.find(processor.device); processor.is_gpu()) {
      processor = id == ids.end() ? Processor() : Processor::gpu(id->second);
    }
  };
  for (MigrationRow& row : migrations) {
    move(row.from);
    move(row.to);
  }
  std::ranges::for_each(faults, move, &FaultRow::processor);
  for (Bounce& bounce : bounces) {
    std::ranges::for_each(bounce.processors, move);
  }
}

const AllocationRow* UnifiedMemory::holder_of(const Bounce& bounce) const {
  const auto holder = std::ranges::find_if(allocations, [&](const AllocationRow& row) {
    return row.pid == bounce.pid && row.address < bounce.address + bounce.bytes &&
           bounce.address < row.address + row.bytes.value_or(0);
  });
  return holder == allocations.end() ? nullptr : &*holder;
}

}  // namespace utilyze
