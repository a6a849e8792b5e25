#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace utilyze::analysis {

/// Sorts by `key`, given that the first `sorted` items already are. Chunks mostly come sorted.
template <class Item, class Key>
void restore_order(std::vector<Item>& items, std::size_t sorted, const Key& key) {
  const auto middle = items.begin() + static_cast<std::ptrdiff_t>(sorted);
  if (!std::ranges::is_sorted(middle, items.end(), {}, key)) {
    std::ranges::stable_sort(middle, items.end(), {}, key);
  }
  if (middle != items.begin() && middle != items.end() &&
      std::invoke(key, *middle) < std::invoke(key, *(middle - 1))) {
    std::ranges::inplace_merge(items, middle, {}, key);
  }
}

}  // namespace utilyze::analysis
