// Ranks are read one after another, so each one's collectives must be kept until the last is in.
// Beyond a few megabytes they are kept in a temporary file.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/file.h"

namespace utilyze::analysis {

/// Thread-safe. What cannot be written stays in memory.
class Spool {
 public:
  /// Gives the place from which to read them.
  std::uint64_t append(std::span<const std::byte> bytes);
  void read(std::uint64_t place, std::span<std::byte> out) const;

 private:
  mutable std::mutex mutex_;
  File file_;
  std::uint64_t in_file_ = 0;
  std::string rest_;
  bool has_failed_ = false;
};

/// A list of items in a Spool. Call close() between adding and reading.
template <class Item>
class Tape {
 public:
  explicit Tape(Spool& spool) : spool_(&spool) {}

  void push(const Item& item) {
    block_.push_back(item);
    if (++size_ % kBlockItems == 0) {
      write();
    }
  }
  void close() {
    write();
    block_ = std::vector<Item>();
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// For reading here and there.
  [[nodiscard]] Item at(std::size_t index) const {
    Item item;
    spool_->read(places_[index / kBlockItems] + index % kBlockItems * sizeof(Item),
                 std::as_writable_bytes(std::span(&item, 1)));
    return item;
  }

  /// For reading in order. It is valid until the next call, or until close().
  const Item& load(std::size_t index) {
    if (const std::size_t first = index - index % kBlockItems; block_.empty() || loaded_ != first) {
      block_.resize(std::min(kBlockItems, size_ - first));
      spool_->read(places_[first / kBlockItems], std::as_writable_bytes(std::span(block_)));
      loaded_ = first;
    }
    return block_[index - loaded_];
  }

 private:
  static_assert(std::is_trivially_copyable_v<Item>);
  static constexpr std::size_t kBlockItems = 64;

  void write() {
    if (places_.size() * kBlockItems < size_) {
      places_.push_back(spool_->append(std::as_bytes(std::span(block_))));
    }
    block_.clear();
  }

  Spool* spool_;
  std::vector<std::uint64_t> places_;
  std::vector<Item> block_;
  std::size_t size_ = 0;
  std::size_t loaded_ = 0;
};

}  // namespace utilyze::analysis
