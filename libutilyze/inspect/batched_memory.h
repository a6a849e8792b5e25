// Reads memory that is not ours again and again, with one system call for most of it.
#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace utilyze::inspect {

/// As SafeMemory. A stack walk mostly needs the blocks that the walk before it needed, so those are
/// fetched together. That is faster, and leaves the thread less time to move meanwhile.
class BatchedMemory {
 public:
  explicit BatchedMemory(pid_t pid) : pid_(pid) {}

  /// Forgets all contents and failures, and reads anew the blocks that were used since the last
  /// call.
  void refresh();

  /// For a caller that knows what the next refresh() is to read.
  void forget_use() { used_.clear(); }
  void want(std::uintptr_t address) {
    if (const std::uintptr_t block = address - address % kBlockBytes;
        used_.empty() || used_.back() != block) {
      used_.push_back(block);
    }
  }

  /// Zero if it cannot be read.
  template <class T>
  T load(std::uintptr_t address) {
    T value{};
    read(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  [[nodiscard]] bool failed() const { return failed_; }

 private:
  static constexpr std::size_t kBlockBytes = 512;

  struct Block {
    std::uintptr_t address = 0;
    bool is_used = false;
    std::array<std::byte, kBlockBytes> bytes{};
  };

  void read(std::uintptr_t address, std::span<std::byte> out);
  /// Null if it cannot be read.
  const Block* block_at(std::uintptr_t address);
  /// Reads the blocks from `first` on, and drops those that cannot be read.
  void fetch(std::size_t first);

  pid_t pid_;
  std::vector<Block> blocks_;
  std::vector<std::uintptr_t> used_;        // In the order of their first use.
  std::array<std::uint16_t, 256> hints_{};  // By a hash of its address, where a block last was.
  bool failed_ = false;
};

}  // namespace utilyze::inspect
