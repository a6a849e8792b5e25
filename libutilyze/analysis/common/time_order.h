// Bringing records, which chunks deliver nearly in order, into order.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <vector>

namespace utilyze::analysis {

inline constexpr Time kEndOfTime = std::numeric_limits<Time>::max();

/// Work that fails this test is counted as a loss, and appears in no other figure.
constexpr bool has_times(Time start, Time end) {
  return start != 0 && end >= start && end <= Time{std::numeric_limits<std::int64_t>::max()};
}

/// A made-up trace may begin at 0, and a sample's start is never "not measured".
constexpr bool has_times(const Sample& sample) {
  return sample.end > sample.start && has_times(sample.end, sample.end);
}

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

/// Holds items back until a horizon has passed them. They go in in any order and come out by their
/// `start`, or by their order() if they have one, which must sort by `start` first.
template <class Item>
class TimeQueue {
 public:
  void push(Item item) { items_.push_back(std::move(item)); }

  /// Leaves `more` empty, with its capacity.
  void take_in(std::vector<Item>& more) {
    items_.insert(items_.end(), std::make_move_iterator(more.begin()),
                  std::make_move_iterator(more.end()));
    more.clear();
  }

  /// The earliest item, if it starts before `horizon`. It is valid until the next push().
  Item* next_before(Time horizon) {
    if (sorted_ != items_.size()) {
      items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(head_));
      if constexpr (requires { &Item::order; }) {
        restore_order(items_, sorted_ - head_, &Item::order);
      } else {
        restore_order(items_, sorted_ - head_, &Item::start);
      }
      head_ = 0;
      sorted_ = items_.size();
    }
    return head_ != sorted_ && (items_[head_].start < horizon || horizon == kEndOfTime)
               ? &items_[head_]
               : nullptr;
  }

  /// After next_before() has given an item: that one, and up to `count` in all.
  [[nodiscard]] std::span<const Item> ahead(std::size_t count) const {
    return std::span(items_).subspan(head_, std::min(count, sorted_ - head_));
  }
  /// Only after next_before() has given an item.
  void pop() { ++head_; }

  template <class Action>
  void take_before(Time horizon, const Action& action) {
    while (Item* item = next_before(horizon)) {
      pop();
      action(*item);
    }
  }

 private:
  std::vector<Item> items_;
  std::size_t head_ = 0;
  std::size_t sorted_ = 0;
};

}  // namespace utilyze::analysis
