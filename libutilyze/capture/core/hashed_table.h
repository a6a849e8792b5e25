// A table for the path of a launch, where a look-up should touch one line of the processor's cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace utilyze::capture {

/// Its keys are hashes already, and 0 counts as 1. An insertion may move all values.
template <class Value>
class HashedTable {
 public:
  [[nodiscard]] Value* find(std::uint64_t key) {
    Slot& slot = slot_of(key);
    return slot.key == 0 ? nullptr : &slot.value;
  }

  Value& operator[](std::uint64_t key) {
    if (2 * size_ >= slots_.size()) {
      for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (old.key != 0) {
          slot_of(old.key) = old;
        }
      }
    }
    Slot& slot = slot_of(key);
    size_ += std::exchange(slot.key, key == 0 ? 1 : key) == 0 ? 1 : 0;
    return slot.value;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  void clear() { *this = {}; }

 private:
  struct Slot {
    std::uint64_t key = 0;
    Value value{};
  };

  Slot& slot_of(std::uint64_t key) {
    key = key == 0 ? 1 : key;
    for (std::size_t at = key * 0x9e3779b97f4a7c15U >> 32U;; ++at) {
      if (Slot& slot = slots_[at & (slots_.size() - 1)]; slot.key == key || slot.key == 0) {
        return slot;
      }
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::size_t size_ = 0;
};

}  // namespace utilyze::capture
