// The modules in tests/data/cubins, and instructions in them as nvdisasm lists them.
#pragma once

#include <cstdint>
#include <string>

#include "support/scratch.h"

namespace utilyze::test {

inline std::string cubin_file(const std::string& name) {
  return read_file(SOURCE_DIR "/tests/data/cubins/" + name);
}

/// Puts a kernel into a cache of Triton's, in `folder`.
inline void cache_kernel(const std::filesystem::path& folder, const std::string& cubin,
                         const std::string& ptx) {
  std::filesystem::create_directories(folder);
  write_file(folder / "softmax.cubin", cubin);
  write_file(folder / "softmax.ptx", ptx);
}

// In the kernel `reduce` of inlined.cubin.
inline constexpr std::uint64_t kNestedLoad = 0x50;
inline constexpr std::uint64_t kOwnAddition = 0xd0;
inline constexpr std::uint64_t kAtomicAddition = 0xe0;

// In the kernel `softmax` of softmax.cubin.
inline constexpr std::uint64_t kOwnLoad = 0x70;
inline constexpr std::uint64_t kShuffleOfMax = 0x80;
inline constexpr std::uint64_t kAdditionOfSum = 0x190;

}  // namespace utilyze::test
