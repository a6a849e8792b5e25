#include "inspect/batched_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <cstring>

namespace utilyze::inspect {

void BatchedMemory::fetch(std::size_t first) {
  std::vector<iovec> to;
  std::vector<iovec> from;
  to.reserve(blocks_.size() - first);
  from.reserve(blocks_.size() - first);
  for (Block& block : std::span(blocks_).subspan(first)) {
    to.push_back({block.bytes.data(), kBlockBytes});
    // The kernel pins a page for each entry, which is most of the cost.
    if (!from.empty() &&
        reinterpret_cast<std::uintptr_t>(from.back().iov_base) + from.back().iov_len ==
            block.address) {
      from.back().iov_len += kBlockBytes;
    } else {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      from.push_back({reinterpret_cast<void*>(block.address), kBlockBytes});
    }
  }
  const ssize_t bytes = process_vm_readv(pid_, to.data(), to.size(), from.data(), from.size(), 0);
  blocks_.resize(first + static_cast<std::size_t>(std::max<ssize_t>(bytes, 0)) / kBlockBytes);
}

void BatchedMemory::refresh() {
  blocks_.resize(std::min<std::size_t>(used_.size(), IOV_MAX));
  for (std::size_t at = 0; at < blocks_.size(); ++at) {
    blocks_[at].address = used_[at];
    blocks_[at].is_used = false;
  }
  used_.clear();
  failed_ = false;
  if (!blocks_.empty()) {
    fetch(0);
  }
}

const BatchedMemory::Block* BatchedMemory::block_at(std::uintptr_t address) {
  std::uint16_t& hint = hints_.at(address * 0x9e3779b97f4a7c15U >> 56U);
  std::size_t place = hint;
  if (place >= blocks_.size() || blocks_[place].address != address) {
    place = std::ranges::find(blocks_, address, &Block::address) - blocks_.begin();
    hint = static_cast<std::uint16_t>(place);
  }
  if (place == blocks_.size()) {
    blocks_.push_back({address});
    fetch(place);
  }
  if (place == blocks_.size()) {
    return nullptr;
  }
  if (!blocks_[place].is_used) {
    blocks_[place].is_used = true;
    used_.push_back(address);
  }
  return &blocks_[place];
}

void BatchedMemory::read(std::uintptr_t address, std::span<std::byte> out) {
  while (!out.empty() && !failed_) {
    const std::size_t offset = address % kBlockBytes;
    const Block* block = block_at(address - offset);
    failed_ = block == nullptr;
    if (block != nullptr) {
      const std::size_t count = std::min(out.size(), kBlockBytes - offset);
      std::memcpy(out.data(), &block->bytes.at(offset), count);
      out = out.subspan(count);
      address += count;
    }
  }
}

}  // namespace utilyze::inspect
