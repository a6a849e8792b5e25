// Two ways to read memory that is not ours. Both have load<T>(address).
#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace utilyze::inspect {

/// For memory of this process that is known to be there.
struct DirectMemory {
  template <class T>
  static T load(std::uintptr_t address) {
    T value;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(static_cast<void*>(&value), reinterpret_cast<const void*>(address), sizeof(T));
    return value;
  }
  static constexpr bool failed() { return false; }
};

/// The kernel makes these reads, so a bad address is an error and not a fault. Blocks that were
/// read are kept for as long as the object lives.
class SafeMemory {
 public:
  explicit SafeMemory(pid_t pid = getpid()) : pid_(pid) {}

  /// Zero if it cannot be read.
  template <class T>
  T load(std::uintptr_t address) {
    T value{};
    read(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  void read(std::uintptr_t address, std::span<std::byte> out);

  /// Whether any read so far has failed.
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  /// A block never crosses a page, so it can be read if any of its bytes can.
  static constexpr std::size_t kBlockBytes = 512;

  struct Block {
    std::uintptr_t address = 1;
    std::array<std::byte, kBlockBytes> bytes{};
  };

  pid_t pid_;
  std::array<Block, 8> blocks_{};
  bool failed_ = false;
};

}  // namespace utilyze::inspect
