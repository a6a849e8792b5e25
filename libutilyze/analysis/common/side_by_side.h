// Reading the traces that have a device in common together, in time order.
#pragma once

#include <utilyze/reader.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <span>
#include <utility>
#include <vector>

namespace utilyze::analysis {

/// Groups the traces that share one of their `ties`, directly or through other traces. Each group
/// lists positions, and its key is the first of them.
template <class Tie>
std::map<std::size_t, std::vector<std::size_t>> groups_of(
    const std::vector<std::vector<Tie>>& ties) {
  std::vector<std::size_t> parents(ties.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](std::size_t index) {
    for (; parents[index] != index; index = parents[index]) {
      parents[index] = parents[parents[index]];
    }
    return index;
  };
  std::map<Tie, std::size_t> first_with;
  for (std::size_t index = 0; index < ties.size(); ++index) {
    for (const Tie& tie : ties[index]) {
      const std::size_t one = root_of(index);
      const std::size_t other = root_of(first_with.try_emplace(tie, index).first->second);
      parents[std::max(one, other)] = std::min(one, other);
    }
  }
  std::map<std::size_t, std::vector<std::size_t>> groups;
  for (std::size_t index = 0; index < ties.size(); ++index) {
    groups[root_of(index)].push_back(index);
  }
  return groups;
}

/// Before each chunk, `visitor_for(horizon, position)` says where it goes, or stops all with null.
template <class VisitorFor>
void read_side_by_side(std::span<TraceReader* const> readers, std::span<const std::size_t> group,
                       const VisitorFor& visitor_for) {
  using Next = std::pair<Time, std::size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  for (const std::size_t index : group) {
    queue.emplace(readers[index]->horizon(), index);
  }
  while (!queue.empty()) {
    const auto [horizon, index] = queue.top();
    queue.pop();
    Visitor* visitor = visitor_for(horizon, index);
    if (visitor == nullptr) {
      return;
    }
    if (readers[index]->read_next(*visitor)) {
      queue.emplace(readers[index]->horizon(), index);
    }
  }
}

}  // namespace utilyze::analysis
