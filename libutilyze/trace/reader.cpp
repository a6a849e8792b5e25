#include <fcntl.h>
#include <utilyze/reader.h>

#include <algorithm>

#include "trace/expansion.h"
#include "trace/losses.h"
#include "trace/reader_impl.h"

namespace utilyze {
namespace {

using trace::ChunkLocation;

class FileReader final : public TraceReader::Impl {
 public:
  FileReader(trace::GrowingFile file, std::vector<ChunkLocation> earlier)
      : file_(std::move(file)), start_(file_.position), earlier_(std::move(earlier)) {
    rewind();
  }

  void refresh() override {
    chunks_.erase(chunks_.begin(), chunks_.begin() + std::exchange(next_, 0));
    file_.measure();
    while (const std::optional<ChunkLocation> chunk = file_.next_chunk()) {
      chunks_.push_back(*chunk);
    }
    std::erase_if(chunks_, [this](const ChunkLocation& chunk) {
      return lies_outside(chunk, from_, until_) && !holds<Measurement>(chunk);
    });
    // Type order puts the process before the devices, and shapes before what refers to them.
    std::ranges::stable_sort(chunks_, {}, [](const ChunkLocation& chunk) {
      return std::pair(chunk.header.first_time, chunk.header.type);
    });
  }

  void narrow(Time from, Time until) override {
    from_ = from;
    until_ = until;
    rewind();
  }

  void rewind() override {
    file_.position = start_;
    file_.unknown_records = file_.unnamed_kernels = 0;
    chunks_ = earlier_;
    next_ = 0;
    losses_reported_ = false;
    refresh();
  }

  [[nodiscard]] Status check_limits() {
    UTILYZE_TRY(file_.beyond_limits());
    Status expansion = trace::check_expansion(file_, chunks_);
    file_.free_buffers();
    return expansion;
  }

  [[nodiscard]] bool finished() const override { return file_.position.finished; }

  [[nodiscard]] std::uint64_t remaining(std::string_view type) const override {
    std::uint64_t count = 0;
    trace::any_record_type([&]<class Record>(const Record&) {
      if (trace::kSchema<Record>.name != type) {
        return false;
      }
      for (const ChunkLocation& chunk : std::span(chunks_).subspan(next_)) {
        count += holds<Record>(chunk) ? chunk.header.records : 0;
      }
      return true;
    });
    return count;
  }

  bool read_next(Visitor& visitor) override {
    if (next_ < chunks_.size()) {
      const ChunkLocation chunk = chunks_[next_++];
      file_.position.damaged += file_.deliver(chunk, visitor) ? 0 : 1;
      if (chunk.header.first_time == 0) {
        file_.free_buffers();  // A job's thousand readers all tell of their devices first.
      }
      return true;
    }
    if (std::exchange(losses_reported_, true)) {
      return false;
    }
    file_.free_buffers();  // A job's thousand readers stay open for their shapes.
    report_losses(visitor);
    return true;
  }

  [[nodiscard]] Time horizon() const override {
    return next_ < chunks_.size() ? chunks_[next_].header.first_time
                                  : std::numeric_limits<Time>::max();
  }

 private:
  void report_losses(Visitor& visitor) const {
    // What follows the end, perhaps a second trace, was not read.
    const bool has_more = finished() && file_.position.offset < file_.size();
    for (const Loss& entry :
         {Loss{loss::kCutOff, finished() ? 0 : 1},
          Loss{loss::kDamagedChunks, file_.position.damaged + (has_more ? 1 : 0)},
          Loss{loss::kUnknownRecords, file_.unknown_records},
          Loss{loss::kUnnamedKernels, file_.unnamed_kernels}}) {
      if (entry.count != 0U) {
        visitor.on_loss(entry);
      }
    }
  }

  trace::GrowingFile file_;
  trace::GrowingFile::Position start_;
  std::vector<ChunkLocation> earlier_;
  std::vector<ChunkLocation> chunks_;
  std::size_t next_ = 0;
  bool losses_reported_ = false;
  Time from_ = 0;
  Time until_ = std::numeric_limits<Time>::max();
};

}  // namespace

Result<TraceReader> reader_of(trace::GrowingFile file, std::vector<ChunkLocation> earlier,
                              const std::string& name) {
  auto impl = std::make_unique<FileReader>(std::move(file), std::move(earlier));
  if (const Status limits = impl->check_limits(); !limits.ok()) {
    return Status::error(name + ": " + limits.message());
  }
  return TraceReader(std::move(impl));
}

Result<TraceReader> TraceReader::open(const std::string& path) {
  Result<File> file = File::open(path, O_RDONLY);
  UTILYZE_TRY(file.status());
  return adopt(file->release(), path);
}

Result<TraceReader> TraceReader::adopt(int descriptor, const std::string& name) {
  Result<trace::GrowingFile> file = trace::GrowingFile::adopt(File(descriptor), name);
  UTILYZE_TRY(file.status());
  return reader_of(std::move(*file), {}, name);
}

TraceReader::TraceReader(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
TraceReader::TraceReader(TraceReader&&) noexcept = default;
TraceReader& TraceReader::operator=(TraceReader&&) noexcept = default;
TraceReader::~TraceReader() = default;

bool TraceReader::read_next(Visitor& visitor) { return impl_->read_next(visitor); }

void TraceReader::read_all(Visitor& visitor) {
  while (read_next(visitor)) {
  }
}

void TraceReader::refresh() { impl_->refresh(); }

void TraceReader::rewind() { impl_->rewind(); }

void TraceReader::narrow(Time from, Time until) { impl_->narrow(from, until); }

bool TraceReader::finished() const { return impl_->finished(); }

std::uint64_t TraceReader::remaining(std::string_view type) const { return impl_->remaining(type); }

Time TraceReader::horizon() const { return impl_->horizon(); }

}  // namespace utilyze
