// Each file has a line of numbers: its inode, the number of its damaged chunks, the sum of the
// listed chunks' checksums, since another file may get the same inode, and those chunks' offsets.
#include "import/bookmark.h"

#include <fmt/format.h>

#include <sstream>

namespace utilyze::import {

std::vector<trace::ChunkLocation> read_on(trace::GrowingFile& file, const std::string& bookmark) {
  const std::size_t line = bookmark.find(fmt::format("\n{} ", file.info().st_ino));
  std::istringstream numbers(line == std::string::npos ? "" : bookmark.substr(line));
  std::uint64_t inode = 0;
  std::uint64_t damaged = 0;
  std::uint64_t checksum = 0;
  numbers >> inode >> damaged >> checksum;
  std::vector<trace::ChunkLocation> chunks;
  for (std::uint64_t offset = 0; numbers.peek() == ' ' && numbers >> offset;) {
    if (const auto chunk = file.first_chunk(offset, file.size())) {
      checksum -= chunk->header.payload_checksum;
      chunks.push_back(*chunk);
    }
  }
  if (!chunks.empty() && checksum == 0) {
    file.position = {chunks.back().offset, std::nullopt, damaged};
    chunks.pop_back();  // It is the first that next_chunk() gives.
  } else {
    chunks.clear();
  }
  while (const std::optional<trace::ChunkLocation> chunk = file.next_chunk()) {
    chunks.push_back(*chunk);
  }
  return chunks;
}

std::string bookmark_of(const trace::GrowingFile& file,
                        const std::vector<trace::ChunkLocation>& chunks, Time from) {
  std::uint64_t checksum = 0;
  std::string offsets;
  for (const trace::ChunkLocation& chunk : chunks) {
    if (&chunk == &chunks.back() || !lies_outside(chunk, from, std::numeric_limits<Time>::max())) {
      checksum += chunk.header.payload_checksum;
      offsets += fmt::format(" {}", chunk.offset);
    }
  }
  return fmt::format("\n{} {} {}{}", file.info().st_ino, file.position.damaged, checksum, offsets);
}

}  // namespace utilyze::import
