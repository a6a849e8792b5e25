// How application threads hand records to one of ours, as the recorder's lock can be held for
// milliseconds at a time.
#pragma once

#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

namespace utilyze::capture {

/// Thread-safe. Its lock is innermost.
template <class Item, std::size_t kMaxItems>
class BoundedList {
 public:
  void add(const Item& item) {
    const std::scoped_lock lock(mutex_);
    if (items_.size() < kMaxItems) {
      items_.push_back(item);
    } else {
      ++dropped_;
    }
  }

  /// The items since the last call, and the number of those that found no room.
  std::pair<std::vector<Item>, std::uint64_t> take() {
    const std::scoped_lock lock(mutex_);
    return {std::exchange(items_, {}), std::exchange(dropped_, 0)};
  }

 private:
  std::mutex mutex_;
  std::vector<Item> items_;
  std::uint64_t dropped_ = 0;
};

}  // namespace utilyze::capture
