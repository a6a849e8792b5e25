#include "live/trace_tail.h"

#include <algorithm>
#include <ranges>

#include "import/common/record_handler.h"
#include "live/trace_finder.h"

namespace utilyze::live {
namespace {

using import::TailFile;
using import::TailSearch;

/// Bounds the first look at a chunk. Chunks are written every second, so one spans more than this
/// only if CUPTI held a buffer back that long.
constexpr Time kMaxChunkSpan = 15 * kSecond;

/// Work that was queued when a burst ended starts within this time.
constexpr Time kMaxQueueTime = kSecond;

/// What one reading may spend on looking for a trace's definitions.
constexpr std::chrono::milliseconds kSearchTime{200};

/// A full disk can leave a segment without its end, so the next is looked for after this time too.
constexpr Time kMaxStandstill = 5 * kSecond;

/// Each takes a descriptor, and keeps its room on the disk even once it is deleted.
constexpr std::size_t kMaxOpenSegments = 16;

Time oldest_kept(Time now) { return now - kTailLength - kMaxChunkSpan; }

}  // namespace

Status TraceTail::refresh(Time now) {
  if (!files_.empty()) {
    read_on(files_.back(), now);
  }
  if (files_.empty() || files_.back().is_read() || grew_at_ + kMaxStandstill < now) {
    if (Status moved = move_to_next_file(now); files_.empty()) {
      return moved;
    }
  }
  forget(now);
  const Clock::time_point deadline = Clock::now() + kSearchTime;
  for (TailFile& file : files_) {
    file.search_until(deadline);
    if (follows_burst_from_outside()) {
      file.define_all();  // No kernel tells which devices and frames to look for.
    }
  }
  newest_ = find_newest(now);
  return {};
}

void TraceTail::read_on(TailFile& file, Time now) {
  // So much is new only after a long interval, or after this process was stopped.
  if (file.measure() > TailSearch::kMaxBytes) {
    start_over();
    TailSearch search(oldest_kept(now));
    file.skip_to_tail(search);
  }
  take_chunks(file, now);
}

Status TraceTail::move_to_next_file(Time now) {
  const TailFile* previous = files_.empty() ? nullptr : &files_.back();
  Result<FoundTrace> found = find_trace(pid_, previous);
  UTILYZE_TRY(found.status());
  path_ = found->path;
  std::list<TailFile> added;
  added.push_front(std::move(found->file));
  // Whole segments may have come and gone since the last reading, or just before the first.
  bool continues = false;
  for (TailSearch search(oldest_kept(now)); true;) {
    added.front().skip_to_tail(search);
    continues = !search.done() && previous != nullptr && previous->is_read() &&
                comes_right_after(added.front(), *previous);
    if (continues || search.done() || added.size() == kMaxOpenSegments) {
      break;
    }
    std::optional<TailFile> earlier = find_segment_before(added.front(), pid_, path_);
    if (!earlier) {
      break;
    }
    added.push_front(std::move(*earlier));
  }
  if (!continues) {
    start_over();
  }
  for (TailFile& file : added) {
    take_chunks(file, now);
  }
  files_.splice(files_.end(), added);
  return {};
}

void TraceTail::take_chunks(TailFile& file, Time now) {
  while (const std::optional<trace::ChunkLocation> chunk = file.next_chunk()) {
    const Time time = chunk->header.first_time;
    grew_at_ = now;
    written_ = std::min(std::max(written_, time), now);
    if (holds<Usage>(*chunk)) {
      has_usage_ = true;
    } else if (holds<Burst>(*chunk)) {
      import::RecordHandler last([this](const Burst& record) {
        if (record.start != 0 && record.end >= record.start) {
          burst_ = {record.start, record.end, true};
          resumed_ = false;
          is_outside_ = record.end > record.start ? record.outside : is_outside_;
        }
      });
      file.deliver(*chunk, last);
    } else {
      resumed_ =
          resumed_ || (burst_ && holds<Kernel>(*chunk) && time > burst_->end + kMaxQueueTime);
      chunks_.push_back({&file, *chunk, written_});
    }
  }
}

// No window may reach across records that were not read.
void TraceTail::start_over() {
  chunks_.clear();
  burst_.reset();
  resumed_ = false;
}

void TraceTail::forget(Time now) {
  std::erase_if(chunks_, [&](const Chunk& chunk) {
    const bool is_of_burst = is_between_bursts() && chunk.written + kMaxChunkSpan > burst_->start &&
                             chunk.location.header.first_time <= burst_->end;
    return chunk.written < oldest_kept(now) && !is_of_burst;
  });
  std::set<const TailFile*> needed{&files_.back()};
  for (const Chunk& chunk : chunks_) {
    needed.insert(chunk.file);
  }
  files_.remove_if([&](const TailFile& file) { return !needed.contains(&file); });
  for (; files_.size() > kMaxOpenSegments; files_.pop_front()) {
    std::erase_if(chunks_, [&](const Chunk& chunk) { return chunk.file == &files_.front(); });
  }
}

std::optional<Device> TraceTail::device(const std::string& uuid) const {
  for (const TailFile& file : files_) {
    if (std::optional<Device> found = file.device(uuid)) {
      return found;
    }
  }
  return std::nullopt;
}

Time TraceTail::end_of(const ChunkFilter& wanted) {
  const auto newest =
      std::ranges::find_if(chunks_.rbegin(), chunks_.rend(), wanted, &Chunk::location);
  if (newest == chunks_.rend()) {
    return 0;
  }
  if (Visitor nobody; !newest->end) {
    newest->end = newest->file->deliver(newest->location, nobody);
  }
  return *newest->end;
}

/// The first time from `after` on at which the chunks that are kept show that recording was on.
Time TraceTail::recorded_from(Time after) const {
  Time first = ~Time{0};
  for (const Chunk& chunk : chunks_) {
    const Time time = chunk.location.header.first_time;
    // The clocks may be read between bursts too.
    if (time >= after && (holds<Kernel, Sample>(chunk.location) ||
                          (follows_burst_from_outside() && holds<ThreadSample>(chunk.location)) ||
                          (holds<ClockReading>(chunk.location) && !has_usage_ && !burst_))) {
      first = std::min(first, time);
    }
  }
  return first;
}

std::optional<Window> TraceTail::find_newest(Time now) {
  // Decoding the newest kernels also finds the devices that they ran on.
  const Time end = end_of(trace::holds<Kernel>);
  if (is_between_bursts()) {
    // The start of a long burst may lie before the tail, or in a segment that was deleted.
    return Window{std::clamp(recorded_from(0), burst_->start, burst_->end), burst_->end, true};
  }
  const Time start = recorded_from(burst_ ? burst_->end + kMaxQueueTime : 0);
  if (start >= end || end + kTailLength < now) {
    return std::nullopt;
  }
  return Window{start, end};
}

Window TraceTail::shortened(Window window, std::uint64_t max_kernels) const {
  std::uint64_t kernels = 0;
  for (const Chunk& chunk : chunks_ | std::views::reverse) {
    const trace::ChunkHeader& header = chunk.location.header;
    if (holds<Kernel>(chunk.location) && header.first_time < window.end) {
      kernels += header.records;
      if (kernels >= max_kernels) {
        window.start = std::max(window.start, header.first_time);
        break;
      }
    }
  }
  return window;
}

bool TraceTail::has_any(const ChunkFilter& wanted) const {
  return std::ranges::any_of(chunks_, wanted, &Chunk::location);
}

void TraceTail::replay(const Window& window, const ChunkFilter& wanted, Visitor& out,
                       const std::function<void(Time)>& advance) {
  std::multimap<Time, Chunk*> in_order;
  for (Chunk& chunk : chunks_) {
    const Time time = chunk.location.header.first_time;
    if (wanted(chunk.location) && time <= window.end &&
        chunk.end.value_or(chunk.written + kMaxChunkSpan) > window.start) {
      in_order.emplace(time, &chunk);
    }
  }
  for (const auto& [time, chunk] : in_order) {
    if (advance) {
      advance(time);
    }
    chunk->end = chunk->file->deliver(chunk->location, out);
  }
}

bool TraceTail::replay_stacks(Visitor& out) {
  if (!std::ranges::all_of(files_, &TailFile::define_all)) {
    return false;
  }
  for (TailFile& file : files_) {
    file.deliver_stacks(out);
  }
  return true;
}

std::set<std::string> TraceTail::work_losses() const {
  std::set<std::string> kinds;
  for (const TailFile& file : files_) {
    kinds.insert(file.work_losses().begin(), file.work_losses().end());
  }
  return kinds;
}

}  // namespace utilyze::live
