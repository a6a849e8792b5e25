// What is known of each page of an address space.
//
// A prefetch of 64 GiB can cover hundreds of thousands of runs of pages, and a program can repeat
// it thousands of times. So prefetches over an aligned block of pages that all have one owner are
// only summed up, and reach the pages when something else touches the block.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>

#include "analysis/memory/interval_map.h"
#include "profile/unified_memory.h"

namespace utilyze::analysis {

struct PageRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool holds(std::uint64_t address) const {
    return address / kPageBytes >= first && address / kPageBytes < end;
  }
};

/// Every page that the bytes touch; at least one.
PageRange pages_of(std::uint64_t address, std::uint64_t bytes);

/// A processor's number within one model, from 1. 0 stands for none or unknown.
using Slot = std::uint8_t;
using Slots = std::uint64_t;

constexpr Slots bit_of(Slot slot) { return slot == 0 ? 0 : Slots{1} << slot; }

/// What is known of a page.
struct Page {
  Slots used_by = 0;
  Slots held_by = 0;  // At any time.
  float cost_ns = 0;
  std::uint32_t moves = 0;
  std::uint32_t returns = 0;  // Moves to a processor that had held it before.
  Slot owner = 0;
  Slot evicted_from = 0;  // Until its fate is known.
  bool was_evicted : 1 = false;
  bool was_read : 1 = false;
  bool may_be_written : 1 = false;
  bool has_fault_record : 1 = false;  // Since it last moved.
};

/// Migrations that are neither faults nor evictions, one after another.
struct Prefetches {
  std::uint32_t count = 0;
  float cost_ns = 0;
  Slots arrivals =
      0;  ///< Those that received the pages before any of these showed them as a holder.
  Slots holders = 0;
  Slots users = 0;
  Slot owner = 0;

  void then(const Prefetches& later);
  void apply_to(Page& page) const;
};

class PageStore {
 public:
  /// It gets a number of pages, and what they have in common.
  using Change = std::function<void(std::uint64_t, Page&)>;
  using Visit = std::function<void(std::uint64_t, std::uint64_t, const Page&)>;

  struct Prefetch {
    Prefetches summary;
    Change change;  ///< The same migration, for pages that must get it one run at a time.
    std::function<void(std::uint64_t, Slot)> skipped;  ///< It gets the other pages and their owner.
  };

  void update(PageRange pages, const Change& change);
  void prefetch(PageRange pages, const Prefetch& prefetch) { descend(kAll, pages, &prefetch); }
  /// Removes the pages, calling `visit(first, end, page)` on each run in order.
  void take(PageRange pages, const Visit& visit);

 private:
  static constexpr PageRange kAll{0, std::uint64_t{1} << 52U};

  /// Applies `prefetch` to the part of `block` within `pages`. Without one, it only brings that
  /// part up to date.
  void descend(PageRange block, PageRange pages, const Prefetch* prefetch);
  void pass_down(PageRange block, const Prefetches& pending);

  IntervalMap<Page> pages_;
  // By a block's first page and end. An entry says that all its pages exist, have that owner, and
  // await no eviction's fate. The entries of larger blocks are the later ones.
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, Prefetches> pending_;
};

}  // namespace utilyze::analysis
