#include "trace/chunk_index.h"

#include <optional>

#include "trace/schema.h"

namespace utilyze::trace {
namespace {

constexpr std::size_t kSearchBlock = 1U << 12U;

/// The chunk whose header is `bytes`, read at `offset`, if its payload lies within the file or it
/// is beyond the limits.
std::optional<ChunkLocation> locate(std::string_view bytes, std::uint64_t offset,
                                    std::uint64_t file_size) {
  const std::optional<ChunkHeader> header = parse_chunk_header(bytes);
  if (!header || (offset + kChunkHeaderSize + header->stored_size > file_size &&
                  check_chunk_limits(*header).ok())) {
    return std::nullopt;
  }
  return ChunkLocation{*header, offset + kChunkHeaderSize};
}

std::optional<ChunkLocation> search(const File& file, std::uint64_t from, std::uint64_t file_size) {
  for (; from < file_size; from += kSearchBlock) {
    const std::string block = file.read_at(from, kSearchBlock + kChunkHeaderSize);
    for (std::size_t at = block.find(kChunkMagic); at < kSearchBlock;
         at = block.find(kChunkMagic, at + 1)) {
      if (auto found = locate(std::string_view(block).substr(at), from + at, file_size)) {
        return found;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

void ChunkIndex::extend(const File& file, std::uint64_t file_size) {
  if (finished) {
    return;
  }
  while (!finished) {
    auto chunk = locate(file.read_at(offset_, kChunkHeaderSize), offset_, file_size);
    if (!chunk) {
      chunk = search(file, search_from_, file_size);
    }
    if (!chunk) {
      return;
    }
    search_from_ = chunk->payload_offset;
    if (Status limits = check_chunk_limits(chunk->header); !limits.ok()) {
      beyond_limits = std::move(limits);
      offset_ = search_from_;
      continue;
    }
    offset_ = chunk->payload_offset + chunk->header.stored_size;
    if (chunk->header.sequence < next_sequence_) {
      ++damaged;  // A repeat: delivering it would count its records twice.
      continue;
    }
    damaged += chunk->header.sequence - next_sequence_;
    next_sequence_ = chunk->header.sequence + std::uint64_t{1};
    finished = chunk->header.type == kEndChunkType;
    chunks.push_back(*chunk);
  }
  if (offset_ < file_size) {
    ++damaged;  // Something follows the end, perhaps a second trace: say that it was not read.
  }
}

}  // namespace utilyze::trace
