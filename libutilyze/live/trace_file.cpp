#include "live/trace_file.h"

#include <fcntl.h>

#include <algorithm>
#include <type_traits>

#include "trace/losses.h"
#include "trace/rows.h"

namespace utilyze::live {
namespace {

/// The records that say what a file is come within this many chunks.
constexpr int kHeadChunks = 16;

/// About a minute of a busy job: the time in which it launches the kernels of a new phase.
constexpr std::uint64_t kNearbyBytes = 8U << 20U;

/// Kernels come every second, among the chunks of a few other types.
constexpr int kMaxChunksBetweenKernels = 64;

template <class Record>
constexpr bool kIsWork = std::is_same_v<Record, Kernel> || std::is_same_v<Record, Copy> ||
                         std::is_same_v<Record, Memset>;

}  // namespace

std::optional<TraceFile> TraceFile::open(const std::string& path, int flags) {
  Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | flags);
  struct stat info{};
  if (!file.ok() || fstat(file->descriptor(), &info) != 0 || !S_ISREG(info.st_mode) ||
      !trace::check_file_header(file->read_at(0, trace::kFileHeaderSize)).ok()) {
    return std::nullopt;
  }
  TraceFile opened(std::move(*file), info);
  opened.measure();
  opened.read_head();
  return opened;
}

template <class Record, class FindShape, class Action>
void TraceFile::decode(const trace::ChunkLocation& chunk, trace::ChunkUnpacker& unpacker,
                       const FindShape& find_shape, const Action& action) {
  const auto columns =
      unpacker.unpack(chunk.header, file_.read_at(chunk.payload_offset, chunk.header.stored_size));
  if (!columns) {
    work_losses_.emplace(loss::kDamagedChunks);
    return;
  }
  trace::RowDecoder<Record, FindShape> rows(*columns, find_shape);
  for (std::uint32_t row = 0; row < chunk.header.records; ++row) {
    const Record* record = rows.next();
    if (record == nullptr) {
      work_losses_.emplace(loss::kDamagedChunks);
      return;
    }
    action(*record);
  }
}

template <class Record, class Action>
void TraceFile::decode_definitions(const trace::ChunkLocation& chunk, const Action& action) {
  if (holds<Record>(chunk)) {
    decode<Record>(chunk, definition_unpacker_, nullptr, action);
  }
}

void TraceFile::define(const trace::ChunkLocation& chunk) {
  decode_definitions<Shape>(
      chunk, [&](const Shape& shape) { shapes_by_id_[shape.id] = shapes_.intern(shape); });
  decode_definitions<Device>(chunk, [&](const Device& record) {
    const auto [entry, is_new] = devices_.try_emplace(std::string(record.uuid));
    if (is_new) {
      entry->second = {record, std::string(record.name)};
      entry->second.record.name = entry->second.record.uuid = {};
    }
    device_ids_.insert(record.id);
  });
  decode_definitions<Segment>(
      chunk, [&](const Segment& record) { part_ = {std::string(record.run), record.index}; });
}

void TraceFile::read_head() {
  std::uint64_t offset = offset_;
  for (int count = 0; count < kHeadChunks && !has_records_; ++count) {
    const auto chunk = first_chunk(file_, offset, std::min(size_, TailSearch::kMaxBytes));
    if (!chunk) {
      return;
    }
    if (holds<Segment, Device>(*chunk)) {
      define(*chunk);
    }
    has_records_ = chunk->header.first_time != 0;
    offset = offset_after(*chunk);
  }
  has_records_ = true;
}

bool TraceFile::is_ended() const {
  constexpr std::uint64_t kMaxEndBytes = 256;
  const auto last = last_chunk(file_, size_ - std::min(size_, kMaxEndBytes), size_);
  return last && last->header.type == trace::kEndChunkType;
}

std::uint64_t TraceFile::measure() {
  if (struct stat info{}; fstat(file_.descriptor(), &info) == 0) {
    size_ = info.st_size;
  }
  return is_read_ ? 0 : size_ - std::min(size_, offset_);
}

void TraceFile::skip_to_tail(TailSearch& search) {
  if (const std::uint64_t start = search.start_in(file_, offset_, size_); start > offset_) {
    skipped_to_ = offset_ = start;
    next_sequence_.reset();
  }
}

std::optional<trace::ChunkLocation> TraceFile::next_chunk() {
  while (const auto chunk = is_read_ ? std::nullopt : first_chunk(file_, offset_, size_)) {
    offset_ = offset_after(*chunk);
    const std::uint64_t sequence = chunk->header.sequence;
    if (sequence != next_sequence_.value_or(sequence)) {
      work_losses_.emplace(loss::kDamagedChunks);
    }
    if (sequence < next_sequence_) {
      continue;  // A repeat, whose records would count twice.
    }
    next_sequence_ = sequence + 1;
    is_read_ = chunk->header.type == trace::kEndChunkType;
    if (has_times(*chunk)) {
      return chunk;
    }
    if (holds<Kernel, Copy, Memset>(*chunk)) {
      work_losses_.emplace(loss::kInvalidTimestamps);
    }
    define(*chunk);
    decode_definitions<Loss>(*chunk, [&](const Loss& record) {
      if (loss::hides_work(record.kind)) {
        work_losses_.emplace(record.kind);
      }
    });
  }
  return std::nullopt;
}

std::optional<Device> TraceFile::device(const std::string& uuid) const {
  const auto found = devices_.find(uuid);
  if (found == devices_.end()) {
    return std::nullopt;
  }
  Device record = found->second.record;
  record.name = found->second.name;
  return record;
}

bool TraceFile::has(Wanted wanted) const {
  return wanted.is_shape ? shapes_by_id_.contains(wanted.id)
                         : device_ids_.contains(static_cast<DeviceId>(wanted.id));
}

std::uint64_t TraceFile::walk(Wanted wanted, std::uint64_t from, std::uint64_t to) {
  while (from < to && !has(wanted) && Clock::now() < deadline_) {
    const auto chunk = first_chunk(file_, from, skipped_to_);
    if (!chunk) {
      return skipped_to_;
    }
    define(*chunk);
    from = offset_after(*chunk);
  }
  return from;
}

bool TraceFile::is_in_use_at(Wanted wanted, std::uint64_t offset) {
  for (int count = 0; count < kMaxChunksBetweenKernels; ++count) {
    const auto chunk = first_chunk(file_, offset, skipped_to_);
    if (!chunk) {
      return true;
    }
    if (holds<Kernel>(*chunk)) {
      bool used = false;
      // Shapes are numbered as they first appear, so a later one shows that this one is defined.
      const auto note_shape = [&](std::uint64_t id) -> const Shape* {
        used = used || (wanted.is_shape && id >= wanted.id);
        return nullptr;
      };
      decode<Kernel>(*chunk, definition_unpacker_, note_shape, [&](const Kernel& kernel) {
        used = used || (!wanted.is_shape && kernel.device == wanted.id);
      });
      return used;
    }
    offset = offset_after(*chunk);
  }
  return false;
}

std::uint64_t TraceFile::first_use_of(Wanted wanted) {
  std::uint64_t before = skipped_from_;
  std::uint64_t after = skipped_to_;
  while (before + kNearbyBytes / 8 < after && Clock::now() < deadline_) {
    const std::uint64_t middle = before + (after - before) / 2;
    (is_in_use_at(wanted, middle) ? after : before) = middle;
  }
  return before;
}

// Most definitions lie in a job's first minute. One that came with a later phase has usually been
// in use ever since, so bisection finds it. Only the rest take a walk through every chunk's header.
void TraceFile::look_for(Wanted wanted) {
  skipped_from_ = walk(wanted, skipped_from_, std::min(kNearbyBytes, skipped_to_));
  if (!has(wanted) && !bisection_failed_ && skipped_from_ < skipped_to_) {
    const std::uint64_t place = first_use_of(wanted);
    walk(wanted, std::max(place - std::min(place, kNearbyBytes), skipped_from_),
         std::min(place + kNearbyBytes, skipped_to_));
    bisection_failed_ = !has(wanted);
  }
  skipped_from_ = walk(wanted, skipped_from_, skipped_to_);
}

const Shape* TraceFile::shape_of(std::uint64_t id) {
  auto found = shapes_by_id_.find(id);
  if (found == shapes_by_id_.end()) {
    look_for({true, id});
    found = shapes_by_id_.find(id);
  }
  if (found != shapes_by_id_.end()) {
    return found->second;
  }
  return shapes_.intern({.name = skipped_from_ < skipped_to_ ? kNameNotReadYet : "(name lost)"});
}

template <class Record>
Time TraceFile::deliver_as(const trace::ChunkLocation& chunk, Visitor& out) {
  if (!holds<Record>(chunk)) {
    return 0;
  }
  Time end = 0;
  std::optional<DeviceId> last_device;  // NOLINT(misc-const-correctness): work changes it.
  const auto find_shape = [this](std::uint64_t id) { return shape_of(id); };
  decode<Record>(chunk, record_unpacker_, find_shape, [&](const Record& record) {
    end = std::max(end, record.start);
    if constexpr (requires { record.end; }) {
      end = std::max(end, record.end);
    }
    if constexpr (kIsWork<Record>) {
      if (record.start == 0 || record.end < record.start) {
        work_losses_.emplace(loss::kInvalidTimestamps);
      }
      if (std::exchange(last_device, record.device) != record.device) {
        look_for({false, record.device});
      }
    }
    trace::deliver(out, record);
  });
  return end;
}

Time TraceFile::deliver(const trace::ChunkLocation& chunk, Visitor& out) {
  return std::max({deliver_as<Kernel>(chunk, out), deliver_as<Copy>(chunk, out),
                   deliver_as<Memset>(chunk, out), deliver_as<Measurement>(chunk, out),
                   deliver_as<Sample>(chunk, out), deliver_as<ClockReading>(chunk, out),
                   deliver_as<Range>(chunk, out), deliver_as<LaunchCall>(chunk, out),
                   deliver_as<Pause>(chunk, out), deliver_as<Burst>(chunk, out)});
}

}  // namespace utilyze::live
