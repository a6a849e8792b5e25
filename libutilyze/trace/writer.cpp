#include "trace/writer.h"

#include <map>
#include <utility>

#include "trace/chunk.h"
#include "trace/rows.h"

namespace utilyze::trace {
namespace {

/// Far enough below kMaxChunkBytes for one more row of the longest strings.
constexpr std::size_t kChunkTargetBytes = 4U << 20U;

template <class... Records>
using Encoders = std::tuple<RowEncoder<Records>...>;

}  // namespace

class Writer::Impl : public UniformVisitor<Impl> {
 public:
  explicit Impl(ByteSink sink) : sink_(std::move(sink)) { sink_({file_header(), true}); }

  template <class Record>
  void handle(const Record& record) {
    if constexpr (Shaped<Record>) {
      define(*record.shape);
    }
    append(std::get<RowEncoder<Record>>(encoders_), record);
  }

  void flush() {
    emit_all();
    for (const auto& [kind, count] : std::exchange(refused_records_, {})) {
      handle(Loss{kind, count});
    }
    emit(std::get<RowEncoder<Loss>>(encoders_));
  }

  void finish() {
    flush();
    send({.type = kEndChunkType}, {}, true);
  }

 private:
  void define(const Shape& shape) {
    if (shape.id >= defined_.size()) {
      defined_.resize(shape.id + std::size_t{1});
    }
    if (!defined_[shape.id]) {
      defined_[shape.id] = true;
      append(shapes_, shape);
    }
  }

  template <class Record>
  void append(RowEncoder<Record>& encoder, const Record& record) {
    encoder.add(record);
    if (encoder.rows() == kMaxChunkRecords || encoder.bytes() >= kChunkTargetBytes) {
      // A file cut after any chunk must already hold what that chunk refers to.
      emit(std::get<RowEncoder<Process>>(encoders_));
      emit(std::get<RowEncoder<Segment>>(encoders_));
      emit(std::get<RowEncoder<Device>>(encoders_));
      emit_definitions();
      emit(encoder);
    }
  }

  void emit_definitions() {
    emit(shapes_);
    emit(std::get<RowEncoder<Frame>>(encoders_));
  }

  void emit_all() {
    emit(std::get<RowEncoder<Segment>>(encoders_));
    emit_definitions();
    std::apply([this](auto&... encoder) { (emit(encoder), ...); }, encoders_);
  }

  template <class Record>
  void emit(RowEncoder<Record>& encoder) {
    if (encoder.rows() != 0) {
      send(encoder.header(), encoder.columns(), !Timed<Record>);
      encoder = {};
    }
  }

  void send(ChunkHeader header, const std::vector<Column>& columns, bool essential) {
    header.sequence = sequence_;
    Result<std::string> chunk = packer_.pack(header, columns);
    // A chunk that cannot be packed keeps its number, so readers report it as missing.
    if (const auto refusal = chunk.ok() ? sink_({std::move(*chunk), essential}) : std::nullopt) {
      refused_records_[*refusal] += header.records;
    } else {
      ++sequence_;
    }
  }

  ByteSink sink_;
  ChunkPacker packer_;
  WithAllRecords<Encoders> encoders_;
  RowEncoder<Shape> shapes_;
  std::vector<bool> defined_;
  std::uint32_t sequence_ = 0;
  std::map<std::string_view, std::uint64_t> refused_records_;
};

Writer::Writer(ByteSink sink) : impl_(std::make_unique<Impl>(std::move(sink))) {}
Writer::~Writer() = default;
Visitor& Writer::records() { return *impl_; }
void Writer::flush() { impl_->flush(); }
void Writer::finish() { impl_->finish(); }

}  // namespace utilyze::trace
