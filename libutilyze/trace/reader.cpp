#include <fcntl.h>
#include <sys/stat.h>
#include <utilyze/reader.h>

#include <algorithm>
#include <array>

#include "trace/chunk_decoder.h"
#include "trace/chunk_index.h"
#include "trace/expansion.h"
#include "trace/losses.h"
#include "trace/reader_impl.h"

namespace utilyze {
namespace {

/// What these say still holds long after their time.
constexpr std::array kLastingTypes{
    trace::kSchema<Allocation>.chunk_type, trace::kSchema<UmAllocation>.chunk_type,
    trace::kSchema<UmFree>.chunk_type, trace::kSchema<Measurement>.chunk_type};

class FileReader final : public TraceReader::Impl {
 public:
  explicit FileReader(File file) : file_(std::move(file)) { refresh(); }

  void refresh() override {
    if (struct stat info{}; fstat(file_.descriptor(), &info) == 0) {
      index_.extend(file_, info.st_size);
    }
    index_.chunks.erase(index_.chunks.begin(), index_.chunks.begin() + std::exchange(next_, 0));
    std::erase_if(index_.chunks, [this](const trace::ChunkLocation& chunk) {
      const trace::ChunkHeader& header = chunk.header;
      return header.first_time != 0 && header.first_time != std::numeric_limits<Time>::max() &&
             (header.first_time > until_ || header.last_time() < from_) &&
             std::ranges::find(kLastingTypes, header.type) == kLastingTypes.end();
    });
    // Type order puts the process before the devices, and shapes before what refers to them.
    std::ranges::stable_sort(index_.chunks, {}, [](const trace::ChunkLocation& chunk) {
      return std::pair(chunk.header.first_time, chunk.header.type);
    });
  }

  void narrow(Time from, Time until) override {
    from_ = from;
    until_ = until;
    rewind();
  }

  void rewind() override {
    index_ = {};
    next_ = 0;
    unknown_records_ = 0;
    decoder_.reset_unnamed();
    losses_reported_ = false;
    refresh();
  }

  [[nodiscard]] Status check_limits(std::uint64_t file_size) const {
    UTILYZE_TRY(index_.beyond_limits);
    return trace::check_expansion(file_, file_size, index_);
  }

  [[nodiscard]] bool finished() const override { return index_.finished; }

  [[nodiscard]] std::uint64_t remaining(std::string_view type) const override {
    std::uint64_t count = 0;
    trace::any_record_type([&]<class Record>(const Record&) {
      if (trace::kSchema<Record>.name != type) {
        return false;
      }
      for (const trace::ChunkLocation& chunk : std::span(index_.chunks).subspan(next_)) {
        count += chunk.header.type == trace::kSchema<Record>.chunk_type ? chunk.header.records : 0;
      }
      return true;
    });
    return count;
  }

  bool read_next(Visitor& visitor) override {
    if (next_ < index_.chunks.size()) {
      if (!read_chunk(index_.chunks[next_++], visitor)) {
        ++index_.damaged;
      }
      if (index_.chunks[next_ - 1].header.first_time == 0) {
        unpacker_.reset();  // A job's thousand readers all tell of their devices first.
      }
      return true;
    }
    if (std::exchange(losses_reported_, true)) {
      return false;
    }
    unpacker_.reset();  // A job's thousand readers stay open for their shapes.
    report_losses(visitor);
    return true;
  }

  [[nodiscard]] Time horizon() const override {
    return next_ < index_.chunks.size() ? index_.chunks[next_].header.first_time
                                        : std::numeric_limits<Time>::max();
  }

 private:
  bool read_chunk(const trace::ChunkLocation& chunk, Visitor& visitor) {
    const trace::ChunkHeader& header = chunk.header;
    if (!unpacker_) {
      unpacker_.emplace();
    }
    const auto columns =
        unpacker_->unpack(header, file_.read_at(chunk.payload_offset, header.stored_size));
    if (!columns) {
      return false;
    }
    if (header.type == trace::kSchema<Shape>.chunk_type) {
      return decoder_.read_rows<Shape>(header, *columns,
                                       [this](const Shape& shape) { decoder_.define(shape); });
    }
    bool whole = true;
    const bool known = trace::any_record_type([&]<class Record>(const Record&) {
      if (header.type != trace::kSchema<Record>.chunk_type) {
        return false;
      }
      whole = decoder_.read_rows<Record>(
          header, *columns, [&](const Record& record) { trace::deliver(visitor, record); });
      return true;
    });
    if (!known) {
      unknown_records_ += header.records;
    }
    return whole;
  }

  void report_losses(Visitor& visitor) const {
    if (!index_.finished) {
      visitor.on_loss({loss::kCutOff, 1});
    }
    for (const Loss& entry :
         {Loss{loss::kDamagedChunks, index_.damaged}, Loss{loss::kUnknownRecords, unknown_records_},
          Loss{loss::kUnnamedKernels, decoder_.unnamed()}}) {
      if (entry.count != 0U) {
        visitor.on_loss(entry);
      }
    }
  }

  File file_;
  trace::ChunkIndex index_;
  std::optional<trace::ChunkUnpacker> unpacker_;
  trace::ChunkDecoder decoder_;
  std::size_t next_ = 0;
  std::uint64_t unknown_records_ = 0;
  bool losses_reported_ = false;
  Time from_ = 0;
  Time until_ = std::numeric_limits<Time>::max();
};

}  // namespace

Result<TraceReader> TraceReader::open(const std::string& path) {
  Result<File> file = File::open(path, O_RDONLY);
  if (!file.ok()) {
    return file.status();
  }
  return adopt(file->release(), path);
}

Result<TraceReader> TraceReader::adopt(int descriptor, const std::string& name) {
  File file(descriptor);
  struct stat info{};
  if (fstat(descriptor, &info) != 0) {
    return errno_status(name);
  }
  if (!S_ISREG(info.st_mode)) {
    return Status::error(name + ": not a regular file");
  }
  if (const Status header = trace::check_file_header(file.read_at(0, trace::kFileHeaderSize));
      !header.ok()) {
    return Status::error(name + ": " + header.message());
  }
  auto impl = std::make_unique<FileReader>(std::move(file));
  if (const Status limits = impl->check_limits(info.st_size); !limits.ok()) {
    return Status::error(name + ": " + limits.message());
  }
  return TraceReader(std::move(impl));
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
