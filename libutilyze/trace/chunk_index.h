// Finds the chunks of a file from their headers alone, stepping over damage.
#pragma once

#include <cstdint>
#include <vector>

#include "trace/chunk.h"
#include "trace/file.h"

namespace utilyze::trace {

struct ChunkLocation {
  ChunkHeader header;
  std::uint64_t payload_offset = 0;
};

struct ChunkIndex {
  std::vector<ChunkLocation> chunks;  ///< In file order.
  std::uint64_t damaged = 0;          ///< Chunks that are missing, or whose header is unreadable.
  bool finished = false;              ///< The end chunk is there.
};

ChunkIndex index_chunks(const File& file, std::uint64_t file_size);

}  // namespace utilyze::trace
