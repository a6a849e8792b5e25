// One binary trace file, which another process may still be writing. It finds chunks by their
// headers, from any place and across damage, and decodes them.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/file.h"
#include "trace/chunk.h"
#include "trace/rows.h"
#include "trace/shape_table.h"

namespace utilyze::trace {

/// The name of a kernel whose shape is not defined.
inline constexpr std::string_view kNameLost = "(name lost)";

struct ChunkLocation {
  ChunkHeader header;
  std::uint64_t offset = 0;

  [[nodiscard]] std::uint64_t payload_offset() const { return offset + kChunkHeaderSize; }
  [[nodiscard]] std::uint64_t end_offset() const { return payload_offset() + header.stored_size; }
};

template <class... Records>
bool holds(const ChunkLocation& chunk) {
  return ((chunk.header.type == kSchema<Records>.chunk_type) || ...);
}

inline bool has_times(const ChunkLocation& chunk) {
  return chunk.header.first_time != 0 &&
         chunk.header.first_time != std::numeric_limits<Time>::max();
}

/// Whether a chunk says nothing about these times. An allocation matters long after its own time.
inline bool lies_outside(const ChunkLocation& chunk, Time from, Time until) {
  return has_times(chunk) && (chunk.header.first_time > until || chunk.header.last_time() < from) &&
         !holds<Allocation, UmAllocation, UmFree>(chunk);
}

class GrowingFile {
 public:
  /// How far next_chunk() has come. Assign one to go on from another place.
  struct Position {
    std::uint64_t offset = kFileHeaderSize;
    std::optional<std::uint64_t> sequence = 0;  ///< Of the next chunk, if it is known.
    std::uint64_t damaged = 0;  ///< Chunks that are missing or repeated, or have a bad header.
    /// Bytes may be missing from a payload, so a search starts where the last payload did.
    std::uint64_t search_from = offset;
    bool finished = false;  ///< It has passed the end chunk.
  };

  /// Is called with the id of a shape that is not defined, and may deliver chunks to define it. It
  /// returns the name that the kernel gets otherwise.
  using ShapeSearch = std::function<std::string_view(std::uint64_t)>;

  /// Fails unless it is a regular file with a trace that this release can read.
  static Result<GrowingFile> adopt(Result<File> file, const std::string& name);

  /// Looks at how long the file is now. Until then, what was appended is not read.
  void measure();
  [[nodiscard]] std::uint64_t size() const { return info_.st_size; }
  [[nodiscard]] const struct stat& info() const { return info_; }

  /// Empty at the end of what has been written.
  std::optional<ChunkLocation> next_chunk();

  /// The first chunk that lies wholly between the two offsets.
  std::optional<ChunkLocation> first_chunk(std::uint64_t from, std::uint64_t to);

  /// Calls `visit` with the chunks between two offsets, the last one first, while it returns true.
  void visit_backwards(std::uint64_t from, std::uint64_t to,
                       const std::function<bool(const ChunkLocation&)>& visit);

  /// Names a chunk that was passed over because it is beyond the format's limits.
  [[nodiscard]] const Status& beyond_limits() const { return beyond_limits_; }

  /// Delivers a chunk's records, and returns false if it is damaged. A chunk of shapes only defines
  /// them, and they live as long as this object.
  bool deliver(const ChunkLocation& chunk, Visitor& out, const ShapeSearch& search = {});
  [[nodiscard]] bool has_shape(std::uint64_t id) const { return stored_shapes_.contains(id); }

  /// If the chunk holds that type, calls `action` with each row. False if it is damaged.
  template <class Record, class Action, class FindShape = std::nullptr_t>
  bool read(const ChunkLocation& chunk, const Action& action, const FindShape& find_shape = {}) {
    return !holds<Record>(chunk) || unpack(chunk, [&](const std::vector<Column>& columns) {
      return read_rows<Record>(chunk.header, columns, action, find_shape);
    });
  }

  void free_buffers() { spare_unpacker_.reset(); }

  Position position;
  std::uint64_t unknown_records = 0;  ///< Those of a type that deliver() does not know.
  std::uint64_t unnamed_kernels = 0;  ///< Those that deliver() had no shape for.

 private:
  explicit GrowingFile(File file) : file_(std::move(file)) {}

  std::optional<ChunkLocation> locate(std::string_view header, std::uint64_t offset,
                                      std::uint64_t to);
  std::vector<ChunkLocation> chunks_beginning(std::uint64_t from, std::uint64_t bytes,
                                              std::uint64_t to);
  bool unpack(const ChunkLocation& chunk,
              const std::function<bool(const std::vector<Column>&)>& use);
  void define(const Shape& shape);
  const Shape* look_up_shape(std::uint64_t id, const ShapeSearch& search);

  File file_;
  struct stat info_{};
  Status beyond_limits_;
  std::optional<ChunkUnpacker> spare_unpacker_;
  ShapeTable shapes_;
  std::unordered_map<std::uint64_t, const Shape*> stored_shapes_;
  std::vector<const Shape*> first_shapes_;  // A faster copy of most of them; null for the rest.
};

}  // namespace utilyze::trace
