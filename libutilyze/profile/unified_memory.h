// What the analysis finds about unified memory. docs/unified-memory.md explains each figure.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/source_line.h"

namespace utilyze {

inline constexpr std::uint64_t kPageBytes = 4096;

struct MigrationRow {
  Processor from;
  Processor to;
  MigrationCause cause = MigrationCause::kUnknown;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

struct FaultRow {
  Processor processor;
  Access access = Access::kUnknown;
  std::uint64_t count = 0;
};

/// Bytes by the set of GPUs that faulted on, received or mapped them.
using Sharing = std::map<std::vector<Processor>, std::uint64_t>;

inline std::uint64_t shared_bytes(const Sharing& sharing) {
  return total_of(sharing,
                  [](const auto& entry) { return entry.first.size() > 1 ? entry.second : 0; });
}

/// Evicted bytes by the first thing that happened to them afterwards.
struct EvictionFates {
  std::uint64_t used_by_other_gpu = 0;
  std::uint64_t used_by_same_gpu = 0;
  std::uint64_t used_by_cpu = 0;
  /// By the driver, on speculation: not known to be used.
  std::uint64_t prefetched_to_other_gpu = 0;
  std::uint64_t prefetched_to_same_gpu = 0;
  std::uint64_t never_seen_again = 0;

  friend bool operator==(const EvictionFates&, const EvictionFates&) = default;
};

struct Residency {
  std::uint64_t final_bytes = 0;
  std::uint64_t peak_bytes = 0;
};

enum class Remedy : std::uint8_t { kPrefetch, kReadMostly, kPreferredLocation };

constexpr auto enum_names(Remedy /*tag*/) {
  return std::to_array<std::string_view>({"prefetch", "read_mostly", "preferred_location"});
}

/// Neighbouring pages that went back and forth alike.
struct Bounce {
  std::uint32_t pid = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t moves = 0;  ///< Of each page.
  std::vector<Processor> processors;
  std::uint64_t cost_ns = 0;
  Remedy remedy = Remedy::kPrefetch;
};

struct Traffic {
  std::uint64_t faults = 0;
  std::uint64_t migrated_bytes = 0;
  std::uint64_t stall_ns = 0;

  void add(const Traffic& more);
};

struct KernelTraffic : Traffic {
  bool ambiguous = false;  ///< Another kernel ran on the device during some of it.
};

struct AllocationRow : Traffic {
  std::uint32_t pid = 0;
  std::uint64_t address = 0;
  std::optional<std::uint64_t> bytes;  ///< Empty in the row for memory of no known allocation.
  std::string name;
  Sharing sharing;
  std::optional<SourceLine> at{};  ///< Where it was allocated.
};

enum class UmEventKind : std::uint8_t {
  // In the order in which events of one instant are taken.
  kFree,
  kAllocation,
  kFault,
  kMigration,
  kRemoteMap,
  kThrashing,
  kThrottle,
};

constexpr auto enum_names(UmEventKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"free", "allocation", "fault", "migration", "remote_map", "thrashing", "throttle"});
}

struct UmEvent {
  Time start = 0;
  Time end = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;  ///< Faults; for an allocation, the number of its name.
  Processor processor{};    ///< Who faulted, received, mapped or was throttled.
  Processor other{};        ///< Where a migration came from, or who holds mapped memory.
  UmEventKind kind = UmEventKind::kFault;
  Access access = Access::kUnknown;
  MigrationCause cause = MigrationCause::kUnknown;
  MapCause map_cause = MapCause::kUnknown;

  [[nodiscard]] std::pair<Time, UmEventKind> order() const { return {start, kind}; }
};

struct PageEvent : UmEvent {
  std::uint32_t pid = 0;
};

struct UnifiedMemory {
  static constexpr std::size_t kMaxBounces = 100;

  /// Adds another address space, or another time. Whether it is recorded does not change.
  void add(const UnifiedMemory& more);
  /// Gives the GPUs of the migrations, faults and bounces other numbers.
  void renumber(const std::map<DeviceId, DeviceId>& ids);
  /// Null if no allocation is known to hold those pages.
  [[nodiscard]] const AllocationRow* holder_of(const Bounce& bounce) const;

  bool recorded = true;  ///< False if no trace could have held any: empty lists then mean unknown.
  bool faults_recorded = true;  ///< If not, fault counts and stall times are unknown.
  bool is_whole = true;         ///< If not, a summary of version 1 has left out a part of it.
  bool has_pages = true;        ///< If not, only totals and bounces are known, as in a summary.
  std::vector<MigrationRow> migrations;
  std::vector<FaultRow> faults;
  std::uint64_t evicted_bytes = 0;
  EvictionFates evictions;
  Sharing sharing;
  std::map<Processor, Residency> residency;
  std::vector<Bounce> bounces;                   ///< The costliest first.
  std::map<std::string, KernelTraffic> kernels;  ///< By recorded name; empty for "no kernel ran".
  std::vector<AllocationRow> allocations;        ///< Those with any traffic, the busiest first.
  std::uint64_t unlocated_events = 0;            ///< Without an address: in the totals, on no page.
  std::uint64_t thrashing_events = 0;
  std::uint64_t throttled_ns = 0;
  std::vector<PageEvent> history;  ///< Of the page that was asked for.
};

}  // namespace utilyze
