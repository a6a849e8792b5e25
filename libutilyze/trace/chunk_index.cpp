#include "trace/chunk_index.h"

#include <optional>

#include "trace/schema.h"

namespace utilyze::trace {
namespace {

constexpr std::size_t kSearchBlock = 1U << 16U;

/// The chunk whose header is `bytes`, read at `offset`, if its payload lies within the file.
std::optional<ChunkLocation> locate(std::string_view bytes, std::uint64_t offset,
                                    std::uint64_t file_size) {
  const std::optional<ChunkHeader> header = parse_chunk_header(bytes);
  if (!header || offset + kChunkHeaderSize + header->stored_size > file_size) {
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

ChunkIndex index_chunks(const File& file, std::uint64_t file_size) {
  ChunkIndex index;
  std::uint64_t offset = kFileHeaderSize;
  // Bytes may be missing from a payload, so a search starts where the last payload did.
  std::uint64_t search_from = offset;
  std::uint64_t next_sequence = 0;
  while (!index.finished) {
    auto chunk = locate(file.read_at(offset, kChunkHeaderSize), offset, file_size);
    if (!chunk) {
      chunk = search(file, search_from, file_size);
    }
    if (!chunk) {
      return index;
    }
    search_from = chunk->payload_offset;
    offset = chunk->payload_offset + chunk->header.stored_size;
    if (chunk->header.sequence < next_sequence) {
      ++index.damaged;  // A repeat: delivering it would count its records twice.
      continue;
    }
    index.damaged += chunk->header.sequence - next_sequence;
    next_sequence = chunk->header.sequence + std::uint64_t{1};
    index.finished = chunk->header.type == kEndChunkType;
    index.chunks.push_back(*chunk);
  }
  if (offset < file_size) {
    ++index
          .damaged;  // Something follows the end, perhaps a second trace: say that it was not read.
  }
  return index;
}

}  // namespace utilyze::trace
