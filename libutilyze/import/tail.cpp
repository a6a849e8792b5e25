#include "import/tail.h"

#include <fcntl.h>

#include <algorithm>

#include "import/common/record_handler.h"
#include "trace/losses.h"

namespace utilyze::import {
namespace {

/// The records that say what a file is come within this many chunks.
constexpr int kHeadChunks = 16;

/// About a minute of a busy job: the time in which it launches the kernels of a new phase.
constexpr std::uint64_t kNearbyBytes = 8U << 20U;

/// Kernels come every second, among the chunks of a few other types.
constexpr int kMaxChunksBetweenKernels = 64;

/// The end chunk is smaller than this.
constexpr std::uint64_t kMaxEndBytes = 256;

}  // namespace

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

std::uint64_t TailSearch::start_in(trace::GrowingFile& file) {
  const std::uint64_t to = file.size();
  const std::uint64_t bytes = std::min(to - std::min(to, file.position.offset), bytes_left_);
  std::uint64_t start = to - bytes;
  file.visit_backwards(start, to, [&](const trace::ChunkLocation& chunk) {
    start = chunk.offset;
    pass(chunk);
    return !done();
  });
  bytes_left_ -= bytes;
  return done() ? start : file.position.offset;
}

std::optional<TailFile> TailFile::open(const std::string& path, int flags) {
  Result<trace::GrowingFile> file =
      trace::GrowingFile::adopt(File::open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | flags), path);
  if (!file.ok()) {
    return std::nullopt;
  }
  TailFile opened(std::move(*file));
  opened.read_head();
  const std::uint64_t size = opened.file_.size();
  opened.file_.visit_backwards(size - std::min(size, kMaxEndBytes), size, [&](const auto& last) {
    opened.is_ended_ = last.header.type == trace::kEndChunkType;
    return false;
  });
  return opened;
}

void TailFile::note_damage_unless(bool is_whole) {
  if (!is_whole) {
    work_losses_.emplace(loss::kDamagedChunks);
  }
}

void TailFile::define(const trace::ChunkLocation& chunk) {
  if (holds<Frame, Thread>(chunk)) {
    stack_chunks_.emplace(chunk.offset, chunk);
  }
  if (Visitor nobody; holds<Shape>(chunk)) {
    note_damage_unless(file_.deliver(chunk, nobody));
  }
  note_damage_unless(file_.read<Device>(chunk, [&](Device record) {
    const std::string uuid(std::exchange(record.uuid, {}));
    record.name = *device_names_.emplace(record.name).first;
    devices_.try_emplace(uuid, record);
    device_ids_.insert(record.id);
  }));
  note_damage_unless(file_.read<Segment>(
      chunk, [&](const Segment& record) { part_ = {std::string(record.run), record.index}; }));
}

void TailFile::read_head() {
  std::uint64_t offset = trace::kFileHeaderSize;
  for (int count = 0; count < kHeadChunks && !has_records_; ++count) {
    const auto chunk = file_.first_chunk(offset, std::min(file_.size(), TailSearch::kMaxBytes));
    if (!chunk) {
      return;
    }
    if (holds<Segment, Device>(*chunk)) {
      define(*chunk);
    }
    has_records_ = chunk->header.first_time != 0;
    offset = chunk->end_offset();
  }
  has_records_ = true;
}

std::uint64_t TailFile::measure() {
  file_.measure();
  return is_read() ? 0 : file_.size() - std::min(file_.size(), file_.position.offset);
}

void TailFile::skip_to_tail(TailSearch& search) {
  if (const std::uint64_t start = search.start_in(file_); start > file_.position.offset) {
    skipped_to_ = start;
    file_.position = {.offset = start, .sequence = std::nullopt};
  }
}

std::optional<trace::ChunkLocation> TailFile::next_chunk() {
  std::optional<trace::ChunkLocation> chunk;
  while ((chunk = file_.next_chunk()) && !has_times(*chunk)) {
    if (holds<Kernel, Copy, Memset>(*chunk)) {
      work_losses_.emplace(loss::kInvalidTimestamps);
    }
    define(*chunk);
    note_damage_unless(file_.read<Loss>(*chunk, [&](const Loss& record) {
      if (loss::hides_work(record.kind)) {
        work_losses_.emplace(record.kind);
      }
    }));
  }
  note_damage_unless(file_.position.damaged == 0);
  return chunk;
}

std::optional<Device> TailFile::device(const std::string& uuid) const {
  const auto found = devices_.find(uuid);
  return found == devices_.end() ? std::nullopt : std::optional(found->second);
}

bool TailFile::has(Wanted wanted) const {
  return wanted.is_shape ? file_.has_shape(wanted.id)
                         : device_ids_.contains(static_cast<DeviceId>(wanted.id));
}

std::uint64_t TailFile::walk(Wanted wanted, std::uint64_t from, std::uint64_t to) {
  while (from < to && !has(wanted) && Clock::now() < deadline_) {
    const auto chunk = file_.first_chunk(from, skipped_to_);
    if (!chunk) {
      return skipped_to_;
    }
    define(*chunk);
    from = chunk->end_offset();
  }
  return from;
}

bool TailFile::is_in_use_at(Wanted wanted, std::uint64_t offset) {
  for (int count = 0; count < kMaxChunksBetweenKernels; ++count) {
    const auto chunk = file_.first_chunk(offset, skipped_to_);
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
      const auto note_device = [&](const Kernel& kernel) {
        used = used || (!wanted.is_shape && kernel.device == wanted.id);
      };
      note_damage_unless(file_.read<Kernel>(*chunk, note_device, note_shape));
      return used;
    }
    offset = chunk->end_offset();
  }
  return false;
}

std::uint64_t TailFile::first_use_of(Wanted wanted) {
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
void TailFile::look_for(Wanted wanted) {
  skipped_from_ = walk(wanted, skipped_from_, std::min(kNearbyBytes, skipped_to_));
  if (!has(wanted) && !bisection_failed_ && skipped_from_ < skipped_to_) {
    const std::uint64_t place = first_use_of(wanted);
    walk(wanted, std::max(place - std::min(place, kNearbyBytes), skipped_from_),
         std::min(place + kNearbyBytes, skipped_to_));
    bisection_failed_ = !has(wanted);
  }
  skipped_from_ = walk(wanted, skipped_from_, skipped_to_);
}

bool TailFile::define_all() {
  const Wanted never_defined{true, ~std::uint64_t{0}};
  skipped_from_ = walk(never_defined, skipped_from_, skipped_to_);
  return skipped_from_ >= skipped_to_;
}

void TailFile::deliver_stacks(Visitor& out) {
  for (const auto& [offset, chunk] : stack_chunks_) {
    note_damage_unless(file_.deliver(chunk, out));
  }
}

Time TailFile::deliver(const trace::ChunkLocation& chunk, Visitor& out) {
  Time end = 0;
  std::optional<DeviceId> last_device;
  RecordHandler observer([&]<class Record>(const Record& record) {
    if constexpr (trace::Timed<Record>) {
      end = std::max({end, record.start, end_of(record)});
    }
    if constexpr (kIsOneOf<Record, Kernel, Copy, Memset>) {
      if (record.start == 0 || record.end < record.start) {
        work_losses_.emplace(loss::kInvalidTimestamps);
      }
      if (std::exchange(last_device, record.device) != record.device) {
        look_for({false, record.device});
      }
    }
    trace::deliver(out, record);
  });
  note_damage_unless(file_.deliver(chunk, observer, [this](std::uint64_t id) {
    look_for({true, id});
    return skipped_from_ < skipped_to_ ? kNameNotReadYet : trace::kNameLost;
  }));
  return end;
}

}  // namespace utilyze::import
