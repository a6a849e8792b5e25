#include "profile/profile.h"

#include <set>

namespace utilyze {

DeviceId DeviceNumbers::take(DeviceId wanted) {
  DeviceId id = wanted;
  for (auto taken = next_to_try_.find(id); taken != next_to_try_.end();
       taken = next_to_try_.find(id)) {
    id = taken->second;
  }
  next_to_try_[wanted] = next_to_try_[id] = id + 1;
  return id;
}

void Profile::add(const std::vector<TransferRow>& more) {
  add_rows(transfers, more, &TransferRow::kind, [](TransferRow& sum, const TransferRow& row) {
    add_members(sum, row, &TransferRow::count, &TransferRow::total_ns, &TransferRow::pageable_count,
                &TransferRow::pageable_ns, &TransferRow::startup_count, &TransferRow::startup_bytes,
                &TransferRow::startup_ns);
    add_known(sum.bytes, row.bytes);
  });
  std::ranges::sort(transfers, {}, [](const TransferRow& row) {
    return std::pair(~row.total_ns, std::string_view(row.kind));
  });
}

void Profile::add(const std::vector<LossRow>& more) {
  add_rows(losses, more, &LossRow::kind,
           [](LossRow& sum, const LossRow& row) { add_known(sum.count, row.count); });
  std::ranges::sort(losses, {}, &LossRow::kind);
}

void Profile::find_missing_ranks(std::uint32_t world_size) {
  constexpr std::uint32_t kMaxRanks = 1U << 20U;
  std::set<std::uint32_t> present;
  for (const ProcessRow& process : processes) {
    if (process.rank) {
      present.insert(*process.rank);
    }
  }
  const std::uint32_t end = std::max(world_size, present.size() > 1 ? *present.rbegin() : 0);
  missing_ranks.clear();
  for (std::uint32_t rank = 0; rank < std::min(end, kMaxRanks); ++rank) {
    if (!present.contains(rank)) {
      missing_ranks.push_back(rank);
    }
  }
}

}  // namespace utilyze
