// The history of one address space, page by page, replayed from events in time order.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/memory/page_store.h"
#include "profile/unified_memory.h"

namespace utilyze::analysis {

class PageModel {
 public:
  /// `out` gets the eviction fates, sharing, residency and bounces.
  explicit PageModel(UnifiedMemory& out) : out_(out) {}

  /// A fault, migration or remote map. `cost_ns` is spread over its pages.
  void apply(const UmEvent& event, std::uint64_t cost_ns);

  /// Ends the history of these pages, and returns how they were shared.
  Sharing retire(PageRange pages, std::uint32_t pid);

  /// Notes where pages are now as where they were at the end. Call it before the last retire().
  void note_final_residency();

 private:
  Slot slot_of(Processor processor);
  [[nodiscard]] std::vector<Processor> processors_in(Slots slots) const;
  void use(Page& page, std::uint64_t bytes, Slot user, bool speculative);
  void migrate(Page& page, std::uint64_t bytes, const UmEvent& event, Slot from, Slot to);
  void set_owner(Page& page, std::uint64_t bytes, Slot owner);
  void move_residency(std::uint64_t bytes, Slot from, Slot to);
  void add_bounce(PageRange pages, const Page& summed, std::uint32_t pid);

  UnifiedMemory& out_;
  PageStore pages_;
  std::vector<Processor> processors_{Processor{}};  // By slot.
  std::vector<Residency> residency_{Residency{}};   // By slot; final_bytes is the present.
};

}  // namespace utilyze::analysis
