#include "live/chunk_search.h"

#include <algorithm>
#include <string>

namespace utilyze::live {
namespace {

using trace::kChunkHeaderSize;

constexpr std::size_t kSearchBytes = 1U << 14U;

std::optional<trace::ChunkLocation> chunk_in(std::string_view bytes, std::uint64_t offset) {
  const std::optional<trace::ChunkHeader> header = trace::parse_chunk_header(bytes);
  if (!header || !trace::check_chunk_limits(*header).ok()) {
    return std::nullopt;
  }
  return trace::ChunkLocation{*header, offset + kChunkHeaderSize};
}

/// Calls `visit` with the chunks between two offsets, the last one first, while it returns true.
template <class Visit>
void visit_backwards(const File& file, std::uint64_t from, std::uint64_t to, const Visit& visit) {
  for (std::uint64_t end = to; end > from;) {
    const std::uint64_t begin = end - std::min<std::uint64_t>(end - from, kSearchBytes);
    const std::string block = file.read_at(begin, end - begin + kChunkHeaderSize);
    // Searching forwards is several times as fast.
    std::vector<trace::ChunkLocation> found;
    for (std::size_t at = block.find(trace::kChunkMagic); at < end - begin;
         at = block.find(trace::kChunkMagic, at + 1)) {
      if (const auto chunk = chunk_in(std::string_view(block).substr(at), begin + at)) {
        found.push_back(*chunk);
      }
    }
    for (; !found.empty(); found.pop_back()) {
      if (offset_after(found.back()) <= to && !visit(found.back())) {
        return;
      }
    }
    end = begin;
  }
}

}  // namespace

std::optional<trace::ChunkLocation> first_chunk(const File& file, std::uint64_t from,
                                                std::uint64_t to) {
  std::optional<trace::ChunkLocation> chunk = chunk_in(file.read_at(from, kChunkHeaderSize), from);
  for (; !chunk && from + kChunkHeaderSize <= to; from += kSearchBytes) {
    const std::string block = file.read_at(from, kSearchBytes + kChunkHeaderSize);
    for (std::size_t at = block.find(trace::kChunkMagic); !chunk && at < kSearchBytes;
         at = block.find(trace::kChunkMagic, at + 1)) {
      chunk = chunk_in(std::string_view(block).substr(at), from + at);
    }
  }
  return chunk && offset_after(*chunk) <= to ? chunk : std::nullopt;
}

std::optional<trace::ChunkLocation> last_chunk(const File& file, std::uint64_t from,
                                               std::uint64_t to) {
  std::optional<trace::ChunkLocation> last;
  visit_backwards(file, from, to, [&](const trace::ChunkLocation& chunk) {
    last = chunk;
    return false;
  });
  return last;
}

void TailSearch::pass(const trace::ChunkLocation& chunk) {
  const Time time = chunk.header.first_time;
  if (holds<Burst>(chunk) && has_times(chunk) && !has_burst_) {
    has_burst_ = true;
    keep_from_ = std::min(keep_from_, time);
    old_chunks_ = 0;
  }
  // Usage goes on between bursts, however long ago the last one was.
  const bool tells_age = holds<Kernel, Sample>(chunk) || (has_burst_ && holds<Usage>(chunk));
  old_chunks_ += tells_age && has_times(chunk) && time < keep_from_ ? 1 : 0;
}

std::uint64_t TailSearch::start_in(const File& file, std::uint64_t from, std::uint64_t to) {
  const std::uint64_t bytes = std::min(to - std::min(to, from), bytes_left_);
  std::uint64_t start = to - bytes;
  visit_backwards(file, to - bytes, to, [&](const trace::ChunkLocation& chunk) {
    start = chunk.payload_offset - kChunkHeaderSize;
    pass(chunk);
    return !done();
  });
  bytes_left_ -= bytes;
  return done() ? start : from;
}

}  // namespace utilyze::live
