#include "analysis/memory/memory_replay.h"

#include <algorithm>
#include <limits>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

constexpr std::uint64_t kLastPage = std::numeric_limits<std::uint64_t>::max();

std::uint64_t end_of(std::uint64_t address, std::uint64_t bytes) {
  return address + std::min(bytes, ~address);
}

std::uint64_t end_of(const AllocationRow& row) {
  return end_of(row.address, row.bytes.value_or(0));
}

bool is_active(const AllocationRow& row) {
  return row.faults != 0 || row.migrated_bytes != 0 || !row.sharing.empty();
}

}  // namespace

void MemoryReplay::add_allocation(const UmAllocation& record, std::optional<SourceLine> at) {
  add({.start = record.start,
       .end = record.start,
       .address = record.address,
       .bytes = record.bytes,
       .count = names_.size(),
       .kind = UmEventKind::kAllocation});
  names_.emplace_back(record.name, std::move(at));
}

void MemoryReplay::advance(Time horizon) {
  const auto start = [this](const Running& kernel) {
    std::vector<Running>& running = gpus_[kernel.device].running;
    std::erase_if(running, [&](const Running& other) { return other.end <= kernel.start; });
    running.push_back(kernel);
  };
  events_.take_before(horizon, [&](const UmEvent& event) {
    kernels_.take_before(event.start + (event.start < kEndOfTime ? 1 : 0), start);
    replay(event);
  });
  kernels_.take_before(horizon, start);
}

void MemoryReplay::watch(const UmEvent& event) {
  if (watched_address_ && event.address != 0 &&
      pages_of(event.address, event.bytes).holds(*watched_address_)) {
    out_.history.push_back({event, pid_});
  }
}

void MemoryReplay::replay(const UmEvent& event) {
  if (event.kind == UmEventKind::kFree) {
    if (const auto found = allocations_.find(event.address); found != allocations_.end()) {
      UmEvent sized = event;
      sized.bytes = found->second.bytes.value_or(0);
      watch(sized);
      release(found);
    }
    return;
  }
  watch(event);
  if (event.kind == UmEventKind::kAllocation) {
    allocate(event);
  } else if (event.kind == UmEventKind::kThrashing) {
    ++out_.thrashing_events;
  } else if (event.kind == UmEventKind::kThrottle) {
    add_to(out_.throttled_ns, event.end - std::min(event.start, event.end));
  } else {
    move_or_touch(event);
  }
}

void MemoryReplay::move_or_touch(const UmEvent& event) {
  Traffic traffic;
  const Time end = event.start == 0 ? 0 : std::max(event.end, event.start);
  std::uint64_t cost = end - event.start;
  if (event.kind == UmEventKind::kMigration) {
    traffic.migrated_bytes = event.bytes;
    MigrationRow& row = migrations_[{event.other, event.processor, event.cause}];
    row = {event.other, event.processor, event.cause, row.count + 1, row.bytes};
    add_to(row.bytes, event.bytes);
    add_to(out_.evicted_bytes, event.cause == MigrationCause::kEviction ? event.bytes : 0);
  } else if (event.kind == UmEventKind::kFault) {
    traffic.faults = event.count;
    add_to(faults_[{event.processor, event.access}], event.count);
    if (event.processor.is_gpu()) {
      // The faults of one batch overlap, and the GPU waits for them once.
      Time& until = gpus_[event.processor.device].stalled_until;
      traffic.stall_ns = cost = end - std::min(std::max(event.start, until), end);
      until = std::max(until, end);
    }
  }
  // A kernel does not cause what the application prefetches.
  if (event.processor.is_gpu() && event.kind != UmEventKind::kRemoteMap &&
      event.cause != MigrationCause::kUserPrefetch) {
    charge_kernel(event, traffic);
  }
  if (event.address == 0) {
    ++out_.unlocated_events;
    return;
  }
  charge_allocations(event, traffic);
  model_.apply(event, cost);
}

// Of several kernels that are running, the latest to start is charged, and all are marked.
void MemoryReplay::charge_kernel(const UmEvent& event, const Traffic& traffic) {
  std::vector<Running>& running = gpus_[event.processor.device].running;
  std::erase_if(running, [&](const Running& kernel) { return kernel.end <= event.start; });
  const std::string_view name = running.empty() ? "" : running.back().name;
  by_kernel_[name].add(traffic);
  if (std::ranges::any_of(running, [&](const Running& kernel) { return kernel.name != name; })) {
    for (const Running& kernel : running) {
      by_kernel_[kernel.name].ambiguous = true;
    }
  }
}

MemoryReplay::Allocations::iterator MemoryReplay::first_reaching(std::uint64_t address) {
  const auto next = allocations_.upper_bound(address);
  return next != allocations_.begin() && end_of(std::prev(next)->second) > address ? std::prev(next)
                                                                                   : next;
}

// An event covers whole pages, which may hold several allocations or begin before one.
void MemoryReplay::charge_allocations(const UmEvent& event, const Traffic& traffic) {
  const std::uint64_t end = end_of(event.address, event.kind == UmEventKind::kFault
                                                      ? kPageBytes - event.address % kPageBytes
                                                      : event.bytes);
  auto allocation = first_reaching(event.address);
  const auto overlaps = [&] { return allocation != allocations_.end() && allocation->first < end; };
  AllocationRow& first = overlaps() ? allocation->second : elsewhere_;
  Traffic rest = traffic;
  if (event.kind == UmEventKind::kMigration && overlaps()) {
    for (++allocation; overlaps(); ++allocation) {
      const std::uint64_t bytes = std::min(end_of(allocation->second), end) - allocation->first;
      add_to(allocation->second.migrated_bytes, bytes);
      rest.migrated_bytes -= bytes;
    }
  }
  first.add(rest);
}

void MemoryReplay::retire(PageRange pages, AllocationRow& owner) {
  for (const auto& [gpus, bytes] : model_.retire(pages, pid_)) {
    owner.sharing[gpus] += bytes;
  }
}

// A page that the allocation shares with a live neighbour keeps its history.
MemoryReplay::Allocations::iterator MemoryReplay::release(Allocations::iterator allocation) {
  AllocationRow row = std::move(allocation->second);
  const auto next = allocations_.erase(allocation);
  PageRange pages = pages_of(row.address, row.bytes.value_or(0));
  if (next != allocations_.begin() && end_of(std::prev(next)->second) > pages.first * kPageBytes) {
    ++pages.first;
  }
  if (next != allocations_.end() && next->first / kPageBytes < pages.end) {
    --pages.end;
  }
  retire(pages, row);
  if (is_active(row)) {
    out_.allocations.push_back(std::move(row));
  }
  return next;
}

void MemoryReplay::allocate(const UmEvent& event) {
  // Whatever was here has been freed, even if the trace does not say so.
  const std::uint64_t end = end_of(event.address, std::max<std::uint64_t>(event.bytes, 1));
  for (auto old = first_reaching(event.address); old != allocations_.end() && old->first < end;) {
    old = release(old);
  }
  retire({event.address / kPageBytes + (event.address % kPageBytes == 0 ? 0 : 1), end / kPageBytes},
         elsewhere_);
  AllocationRow& row = allocations_[event.address];
  row.pid = pid_;
  row.address = event.address;
  row.bytes = event.bytes;
  std::tie(row.name, row.at) = std::move(names_.at(event.count));
}

UnifiedMemory MemoryReplay::finish() {
  advance(kEndOfTime);
  model_.note_final_residency();
  while (!allocations_.empty()) {
    release(allocations_.begin());
  }
  retire({0, kLastPage}, elsewhere_);
  elsewhere_.pid = pid_;
  if (is_active(elsewhere_)) {
    out_.allocations.push_back(elsewhere_);
  }
  out_.kernels.insert(by_kernel_.begin(), by_kernel_.end());
  for (const auto& [route, row] : migrations_) {
    out_.migrations.push_back(row);
  }
  for (const auto& [kind, count] : faults_) {
    out_.faults.push_back({kind.first, kind.second, count});
  }
  return std::move(out_);
}

}  // namespace utilyze::analysis
