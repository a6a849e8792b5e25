#include "trace/growing_file.h"

#include <algorithm>
#include <ranges>

namespace utilyze::trace {
namespace {

/// A search forwards usually ends soon, and one backwards goes through megabytes.
constexpr std::uint64_t kForwardBytes = 1U << 12U;
constexpr std::uint64_t kBackwardBytes = 1U << 14U;

/// Writers number shapes from 0, but store each at its first use, so some come early.
constexpr std::size_t kMaxGap = 4096;

}  // namespace

Result<GrowingFile> GrowingFile::adopt(Result<File> file, const std::string& name) {
  UTILYZE_TRY(file.status());
  GrowingFile opened(std::move(*file));
  if (fstat(opened.file_.descriptor(), &opened.info_) != 0) {
    return errno_status(name);
  }
  const Status header = S_ISREG(opened.info_.st_mode)
                            ? check_file_header(opened.file_.read_at(0, kFileHeaderSize))
                            : Status::error("not a regular file");
  if (!header.ok()) {
    return Status::error(name + ": " + header.message());
  }
  return opened;
}

void GrowingFile::measure() {
  if (struct stat info{}; fstat(file_.descriptor(), &info) == 0) {
    info_ = info;
  }
}

std::optional<ChunkLocation> GrowingFile::locate(std::string_view header, std::uint64_t offset,
                                                 std::uint64_t to) {
  const std::optional<ChunkHeader> parsed = parse_chunk_header(header);
  if (!parsed) {
    return std::nullopt;
  }
  if (Status limits = check_chunk_limits(*parsed); !limits.ok()) {
    beyond_limits_ = std::move(limits);
    return std::nullopt;
  }
  const ChunkLocation chunk{*parsed, offset};
  return chunk.end_offset() <= to ? std::optional(chunk) : std::nullopt;
}

std::vector<ChunkLocation> GrowingFile::chunks_beginning(std::uint64_t from, std::uint64_t bytes,
                                                         std::uint64_t to) {
  const std::string block = file_.read_at(from, bytes + kChunkHeaderSize);
  std::vector<ChunkLocation> found;
  for (std::size_t at = block.find(kChunkMagic); at < bytes; at = block.find(kChunkMagic, at + 1)) {
    if (const auto chunk = locate(std::string_view(block).substr(at), from + at, to)) {
      found.push_back(*chunk);
    }
  }
  return found;
}

std::optional<ChunkLocation> GrowingFile::first_chunk(std::uint64_t from, std::uint64_t to) {
  if (const auto chunk = locate(file_.read_at(from, kChunkHeaderSize), from, to)) {
    return chunk;
  }
  for (; from < to; from += kForwardBytes) {
    if (const auto found = chunks_beginning(from, kForwardBytes, to); !found.empty()) {
      return found.front();
    }
  }
  return std::nullopt;
}

void GrowingFile::visit_backwards(std::uint64_t from, std::uint64_t to,
                                  const std::function<bool(const ChunkLocation&)>& visit) {
  for (std::uint64_t end = to; end > from;) {
    const std::uint64_t bytes = std::min(end - from, kBackwardBytes);
    end -= bytes;
    const std::vector<ChunkLocation> found = chunks_beginning(end, bytes, to);
    if (!std::ranges::all_of(std::views::reverse(found), std::cref(visit))) {
      return;
    }
  }
}

std::optional<ChunkLocation> GrowingFile::next_chunk() {
  while (!position.finished) {
    auto chunk = locate(file_.read_at(position.offset, kChunkHeaderSize), position.offset, size());
    if (!chunk) {
      chunk = first_chunk(position.search_from, size());
    }
    if (!chunk) {
      break;
    }
    position.search_from = chunk->payload_offset();
    position.offset = chunk->end_offset();
    const std::uint64_t sequence = chunk->header.sequence;
    const std::uint64_t expected = position.sequence.value_or(sequence);
    if (sequence < expected) {
      ++position.damaged;  // A repeat: delivering it would count its records twice.
      continue;
    }
    position.damaged += sequence - expected;
    position.sequence = sequence + 1;
    position.finished = chunk->header.type == kEndChunkType;
    return chunk;
  }
  return std::nullopt;
}

bool GrowingFile::unpack(const ChunkLocation& chunk,
                         const std::function<bool(const std::vector<Column>&)>& use) {
  // A search for a shape reads other chunks in the middle of this one, and needs its own buffer.
  ChunkUnpacker unpacker =
      spare_unpacker_ ? *std::exchange(spare_unpacker_, std::nullopt) : ChunkUnpacker();
  const auto columns = unpacker.unpack(
      chunk.header, file_.read_at(chunk.payload_offset(), chunk.header.stored_size));
  const bool whole = columns && use(*columns);
  spare_unpacker_ = std::move(unpacker);
  return whole;
}

void GrowingFile::define(const Shape& shape) {
  const Shape* kept = stored_shapes_[shape.id] = shapes_.intern(shape);
  if (shape.id < stored_shapes_.size() + kMaxGap) {
    first_shapes_.resize(std::max<std::size_t>(first_shapes_.size(), shape.id + std::size_t{1}));
    first_shapes_[shape.id] = kept;
  }
}

const Shape* GrowingFile::look_up_shape(std::uint64_t id, const ShapeSearch& search) {
  const std::string_view name = search && !has_shape(id) ? search(id) : kNameLost;
  if (const auto found = stored_shapes_.find(id); found != stored_shapes_.end()) {
    return found->second;
  }
  // The launch's times are good even so.
  ++unnamed_kernels;
  return shapes_.intern({.name = name});
}

bool GrowingFile::deliver(const ChunkLocation& chunk, Visitor& out, const ShapeSearch& search) {
  if (holds<Shape>(chunk)) {
    return read<Shape>(chunk, [this](const Shape& shape) { define(shape); });
  }
  const auto find_shape = [&](std::uint64_t id) {
    const Shape* shape = id < first_shapes_.size() ? first_shapes_[id] : nullptr;
    return shape != nullptr ? shape : look_up_shape(id, search);
  };
  bool whole = true;
  const bool known = any_record_type([&]<class Record>(const Record&) {
    const auto pass_on = [&out](const Record& record) { trace::deliver(out, record); };
    whole = read<Record>(chunk, pass_on, find_shape);
    return holds<Record>(chunk);
  });
  return known ? whole : unpack(chunk, [&](const std::vector<Column>&) {
    unknown_records += chunk.header.records;
    return true;
  });
}

}  // namespace utilyze::trace
