// Finds chunks from any place in a file. A ChunkIndex must begin at the first and lists them all,
// which in a week's trace are millions.
#pragma once

#include <cstdint>
#include <optional>

#include "trace/chunk_index.h"
#include "trace/schema.h"

namespace utilyze::live {

template <class... Records>
bool holds(const trace::ChunkLocation& chunk) {
  return ((chunk.header.type == trace::kSchema<Records>.chunk_type) || ...);
}

inline bool has_times(const trace::ChunkLocation& chunk) {
  return chunk.header.first_time != 0 && chunk.header.first_time != ~Time{0};
}

inline std::uint64_t offset_after(const trace::ChunkLocation& chunk) {
  return chunk.payload_offset + chunk.header.stored_size;
}

/// The first chunk that begins at `from` or later. Empty unless it ends by `to`.
std::optional<trace::ChunkLocation> first_chunk(const File& file, std::uint64_t from,
                                                std::uint64_t to);

/// The last chunk that lies wholly between the two offsets.
std::optional<trace::ChunkLocation> last_chunk(const File& file, std::uint64_t from,
                                               std::uint64_t to);

/// Goes back from a trace's end, through as many segments as it takes, to the place after which lie
/// all records from `keep_from` on, and the last burst.
class TailSearch {
 public:
  /// The most that it goes back: millions of kernels, or over a day between bursts.
  static constexpr std::uint64_t kMaxBytes = 32U << 20U;

  explicit TailSearch(Time keep_from) : keep_from_(keep_from) {}

  /// The offset at which reading must begin. It is `from` if the search is not done.
  std::uint64_t start_in(const File& file, std::uint64_t from, std::uint64_t to);

  [[nodiscard]] bool done() const { return old_chunks_ >= kEnoughOldChunks || bytes_left_ == 0; }

 private:
  /// Each type of record lags by its own delay, so one old chunk does not end the recent ones.
  static constexpr int kEnoughOldChunks = 8;

  void pass(const trace::ChunkLocation& chunk);

  Time keep_from_;
  std::uint64_t bytes_left_ = kMaxBytes;
  int old_chunks_ = 0;
  bool has_burst_ = false;
};

}  // namespace utilyze::live
