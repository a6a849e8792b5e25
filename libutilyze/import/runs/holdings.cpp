#include "import/runs/holdings.h"

#include <algorithm>
#include <iterator>

namespace utilyze::import {

void IndexSet::add(std::uint32_t first, std::uint32_t last) {
  auto next = series_.upper_bound(first);
  if (next != series_.begin() && std::prev(next)->second + std::uint64_t{1} >= first) {
    first = (--next)->first;
  }
  for (; next != series_.end() && next->first <= last + std::uint64_t{1};
       next = series_.erase(next)) {
    last = std::max(last, next->second);
  }
  series_[first] = last;
}

void IndexSet::add(const IndexSet& more) {
  for (const auto& [first, last] : more.series_) {
    add(first, last);
  }
}

bool IndexSet::includes(const IndexSet& other) const {
  return std::ranges::all_of(other.series_, [this](const auto& wanted) {
    const auto next = series_.upper_bound(wanted.first);
    return next != series_.begin() && std::prev(next)->second >= wanted.second;
  });
}

bool IndexSet::overlaps(const IndexSet& other) const {
  return std::ranges::any_of(other.series_, [this](const auto& wanted) {
    const auto next = series_.upper_bound(wanted.second);
    return next != series_.begin() && std::prev(next)->second >= wanted.first;
  });
}

std::uint64_t IndexSet::size() const {
  std::uint64_t count = 0;
  for (const auto& [first, last] : series_) {
    count += last - first + std::uint64_t{1};
  }
  return count;
}

std::uint64_t IndexSet::end() const {
  return series_.empty() ? 0 : series_.rbegin()->second + std::uint64_t{1};
}

std::uint64_t IndexSet::missing() const { return end() - size(); }

void add_holdings(Holdings& all, const Holdings& more) {
  for (const auto& [run, indices] : more) {
    all[run].add(indices);
  }
}

bool includes(const Holdings& all, const Holdings& part) {
  return std::ranges::all_of(part, [&](const auto& held) {
    return all.contains(held.first) && all.at(held.first).includes(held.second);
  });
}

}  // namespace utilyze::import
