#include "analysis/memory/page_model.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxSlots = 64;
/// A smaller prefetch is applied at once, as it cannot cover many runs of pages.
constexpr std::uint64_t kMinDeferredPages = 64;
/// There and back again is the ordinary life of a result. A second return makes it a bounce.
constexpr std::uint32_t kBouncingReturns = 2;
constexpr std::uint64_t kMinPrefetchBytes = 64U << 10U;

bool follows_a_fault(const UmEvent& migration) {
  return migration.cause == MigrationCause::kFault || migration.cause == MigrationCause::kUnknown;
}

}  // namespace

Slot PageModel::slot_of(Processor processor) {
  const auto slot =
      static_cast<std::size_t>(std::ranges::find(processors_, processor) - processors_.begin());
  if (slot == kMaxSlots) {
    return 0;
  }
  if (slot == processors_.size()) {
    processors_.push_back(processor);
    residency_.emplace_back();
  }
  return static_cast<Slot>(slot);
}

std::vector<Processor> PageModel::processors_in(Slots slots) const {
  std::vector<Processor> list;
  for (; slots != 0; slots &= slots - 1) {
    list.push_back(processors_[std::countr_zero(slots)]);
  }
  std::ranges::sort(list);
  return list;
}

void PageModel::use(Page& page, std::uint64_t bytes, Slot user, bool speculative) {
  page.used_by |= bit_of(user);
  if (page.evicted_from == 0 || user == 0) {
    return;
  }
  EvictionFates& fates = out_.evictions;
  if (!processors_[user].is_gpu()) {
    fates.used_by_cpu += bytes;
  } else if (user == page.evicted_from) {
    (speculative ? fates.prefetched_to_same_gpu : fates.used_by_same_gpu) += bytes;
  } else {
    (speculative ? fates.prefetched_to_other_gpu : fates.used_by_other_gpu) += bytes;
  }
  page.evicted_from = 0;
}

void PageModel::move_residency(std::uint64_t bytes, Slot from, Slot to) {
  residency_[from].final_bytes -= bytes;
  Residency& gaining = residency_[to];
  gaining.final_bytes += bytes;
  gaining.peak_bytes = std::max(gaining.peak_bytes, gaining.final_bytes);
}

void PageModel::set_owner(Page& page, std::uint64_t bytes, Slot owner) {
  move_residency(bytes, page.owner, owner);
  page.owner = owner;
  page.held_by |= bit_of(owner);
}

void PageModel::migrate(Page& page, std::uint64_t bytes, const UmEvent& event, Slot from, Slot to) {
  // One fault record can stand for a whole batch, so a fault that has none may have been a write.
  page.may_be_written = page.may_be_written || (follows_a_fault(event) && !page.has_fault_record);
  page.has_fault_record = false;
  ++page.moves;
  page.returns += (page.held_by & bit_of(to)) != 0 ? 1 : 0;
  page.held_by |= bit_of(from);
  set_owner(page, bytes, to);
  if (event.cause == MigrationCause::kEviction) {
    out_.evictions.never_seen_again += page.evicted_from != 0 ? bytes : 0;
    page.evicted_from = from;
    page.was_evicted = true;
    page.used_by |= event.processor.is_gpu() ? bit_of(to) : 0;
  } else {
    use(page, bytes, to, event.cause == MigrationCause::kDriverPrefetch);
  }
}

void PageModel::apply(const UmEvent& event, std::uint64_t cost_ns) {
  const PageRange range = pages_of(event.address, event.bytes);
  const float cost = static_cast<float>(cost_ns) / static_cast<float>(range.end - range.first);
  const Slot processor = slot_of(event.processor);
  const Slot other = slot_of(event.other);
  const auto change = [&](std::uint64_t pages, Page& page) {
    const std::uint64_t bytes = pages * kPageBytes;
    page.cost_ns += cost;
    if (event.kind == UmEventKind::kMigration) {
      migrate(page, bytes, event, other, processor);
    } else if (event.kind == UmEventKind::kFault) {
      use(page, bytes, processor, event.access == Access::kPrefetch);
      page.has_fault_record = true;
      page.was_read = page.was_read || event.access == Access::kRead;
      page.may_be_written = page.may_be_written ||
                            (event.access != Access::kRead && event.access != Access::kPrefetch);
    } else {
      if (other != 0) {
        set_owner(page, bytes, other);
      }
      // The mapping that the driver leaves behind with an eviction is no sign of use.
      if (event.map_cause == MapCause::kEviction) {
        page.used_by |= bit_of(processor);
      } else {
        use(page, bytes, processor, false);
      }
    }
  };
  if (event.kind == UmEventKind::kMigration && processor != 0 &&
      range.end - range.first >= kMinDeferredPages && !follows_a_fault(event) &&
      event.cause != MigrationCause::kEviction) {
    const Slots taker = bit_of(processor);
    pages_.prefetch(range, {{1, cost, taker, taker | bit_of(other), taker, processor},
                            change,
                            [&](std::uint64_t pages, Slot owner) {
                              move_residency(pages * kPageBytes, owner, processor);
                            }});
  } else {
    pages_.update(range, std::cref(change));
  }
}

void PageModel::add_bounce(PageRange pages, const Page& summed, std::uint32_t pid) {
  const auto cost =
      static_cast<std::uint64_t>(std::min<double>(std::round(summed.cost_ns), 0x1p62));
  std::vector<Bounce>& bounces = out_.bounces;
  if (pages.end == pages.first ||
      (bounces.size() == UnifiedMemory::kMaxBounces && cost <= bounces.back().cost_ns)) {
    return;
  }
  Bounce bounce{pid,
                pages.first * kPageBytes,
                (pages.end - pages.first) * kPageBytes,
                summed.moves,
                processors_in(summed.held_by),
                cost,
                Remedy::kPreferredLocation};
  // Copies or prefetches would only add to the pressure that causes evictions.
  if (!summed.was_evicted && summed.was_read && !summed.may_be_written) {
    bounce.remedy = Remedy::kReadMostly;
  } else if (!summed.was_evicted && bounce.bytes >= kMinPrefetchBytes) {
    bounce.remedy = Remedy::kPrefetch;
  }
  bounces.insert(std::ranges::upper_bound(bounces, cost, std::greater(), &Bounce::cost_ns), bounce);
  bounces.resize(std::min(bounces.size(), UnifiedMemory::kMaxBounces));
}

Sharing PageModel::retire(PageRange pages, std::uint32_t pid) {
  std::map<Slots, std::uint64_t> by_users;
  PageRange region;
  Page summed;
  pages_.take(pages, [&](std::uint64_t first, std::uint64_t end, const Page& page) {
    const std::uint64_t bytes = (end - first) * kPageBytes;
    by_users[page.used_by] += bytes;
    residency_[page.owner].final_bytes -= bytes;
    out_.evictions.never_seen_again += page.evicted_from != 0 ? bytes : 0;
    if (page.returns < kBouncingReturns) {
      return;
    }
    if (first != region.end || page.moves != summed.moves || page.held_by != summed.held_by) {
      add_bounce(region, summed, pid);
      region.first = first;
      summed = {.held_by = page.held_by, .moves = page.moves};
    }
    region.end = end;
    summed.cost_ns += page.cost_ns * static_cast<float>(end - first);
    summed.was_evicted = summed.was_evicted || page.was_evicted;
    summed.was_read = summed.was_read || page.was_read;
    summed.may_be_written = summed.may_be_written || page.may_be_written;
  });
  add_bounce(region, summed, pid);

  Sharing sharing;
  for (const auto& [users, bytes] : by_users) {
    std::vector<Processor> gpus = processors_in(users);
    std::erase(gpus, Processor::cpu());
    if (!gpus.empty()) {
      sharing[gpus] += bytes;
      out_.sharing[gpus] += bytes;
    }
  }
  return sharing;
}

void PageModel::note_final_residency() {
  for (std::size_t slot = 1; slot < processors_.size(); ++slot) {
    out_.residency[processors_[slot]] = residency_[slot];
  }
}

}  // namespace utilyze::analysis
