#include "inspect/safe_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <utility>

namespace utilyze::inspect {

void SafeMemory::read(std::uintptr_t address, std::span<std::byte> out) {
  while (!out.empty() && !failed_) {
    const std::size_t offset = address % kBlockBytes;
    Block& block = blocks_.at(address / kBlockBytes % blocks_.size());
    if (block.address != address - offset) {
      block.address = address - offset;
      const iovec to{block.bytes.data(), kBlockBytes};
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const iovec from{reinterpret_cast<void*>(block.address), kBlockBytes};
      failed_ = std::cmp_not_equal(process_vm_readv(pid_, &to, 1, &from, 1, 0), kBlockBytes);
    }
    const std::size_t count = failed_ ? 0 : std::min(out.size(), kBlockBytes - offset);
    std::memcpy(out.data(), &block.bytes.at(offset), count);
    out = out.subspan(count);
    address += count;
  }
}

}  // namespace utilyze::inspect
