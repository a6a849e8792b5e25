#include "capture/core/disk_writer.h"

#include "base/log.h"
#include "trace/losses.h"

namespace utilyze::capture {
namespace {

/// Kept free under the size cap for the losses, notices and end that close the trace.
constexpr std::uint64_t kClosingBytes = 8U << 10U;
constexpr std::size_t kMaxSegmentsBehind = 4;

}  // namespace

DiskWriter::DiskWriter(OutputFile output, std::optional<std::uint64_t> max_size,
                       std::size_t max_backlog)
    : path_(output.path),
      descriptor_(output.file.descriptor()),
      output_(std::move(output)),
      max_size_(max_size),
      max_backlog_(max_backlog) {}

Status DiskWriter::start(std::unique_ptr<Segments> segments) {
  segments_ = std::move(segments);
  if (segments_) {
    UTILYZE_TRY(segments_->start());
  }
  return worker_.start("utilyze-disk", [this](const Signal&) { run(); });
}

// A segment that held little but the repeated records would be full again at once.
bool DiskWriter::is_segment_full() const {
  return segments_ && !failed_ &&
         accepted_ - segment_start_ >= std::max(segments_->segment_bytes(), 2 * preamble_bytes_);
}

void DiskWriter::begin_segment() {
  const std::scoped_lock lock(mutex_);
  segment_start_ = accepted_;
  backlog_.emplace_back();
}

Status DiskWriter::rotate() {
  Result<OutputFile> next = segments_->rotate(output_);
  UTILYZE_TRY(next.status());
  descriptor_ = next->file.descriptor();
  previous_ = File(output_.file.release());
  output_ = std::move(*next);
  return {};
}

std::optional<std::string_view> DiskWriter::offer(const trace::EncodedBytes& chunk) {
  const std::scoped_lock lock(mutex_);
  if (max_size_ && accepted_ + chunk.bytes.size() + kClosingBytes > *max_size_) {
    capped_ = true;
  }
  if (!chunk.essential && capped_) {
    return loss::kSizeCap;
  }
  if (!chunk.essential &&
      (backlog_.back().size() > max_backlog_ || backlog_.size() > kMaxSegmentsBehind)) {
    return loss::kSlowDisk;
  }
  if (!failed_) {
    accepted_ += chunk.bytes.size();
    backlog_.back() += chunk.bytes;
    changed_.notify_one();
  }
  return std::nullopt;
}

void DiskWriter::run() {
  Status status;
  for (bool last = false; !last && status.ok();) {
    std::string bytes;
    bool ends_segment = false;
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return finishing_ || !backlog_.back().empty(); });
      bytes.swap(backlog_.front());
      ends_segment = backlog_.size() > 1;
      if (ends_segment) {
        backlog_.pop_front();
      }
      last = finishing_ && !ends_segment;
    }
    status = write_all(output_.file.descriptor(), bytes);
    if (status.ok() && ends_segment) {
      status = rotate();
    }
    written_ += status.ok() ? bytes.size() : 0;
    if (status.ok() && last) {
      status = output_.file.close();
    }
  }
  if (!status.ok()) {
    failed_ = true;
    log(LogLevel::kError, output_.path + ": " + status.message() +
                              ". Recording stops; what was written can still be read.");
  }
}

bool DiskWriter::catch_up() const {
  const std::uint64_t wanted = accepted_;
  return poll_until([&] { return failed_ || written_ >= wanted; }) && !failed_;
}

Status DiskWriter::finish() {
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
    changed_.notify_one();
  }
  if (!worker_.stop()) {
    return Status::error("the disk was too slow to take the end of it");
  }
  if (segments_) {
    segments_->finish();
  }
  return failed_ ? Status::error("writing it failed") : Status();
}

}  // namespace utilyze::capture
