#include "import/common/joined_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "import/common/memory_trace.h"
#include "trace/reader_impl.h"
#include "trace/schema.h"
#include "trace/shape_table.h"

namespace utilyze::import {
namespace {

/// Each part numbers its own shapes and frames.
struct JoinedPart {
  TraceReader reader;
  bool is_read = false;
  std::vector<const Shape*> shapes{};
  std::unordered_map<std::uint32_t, std::uint32_t> frame_ids{};
};

/// Passes on the records of several parts as those of one trace.
class JoinedReader final : public TraceReader::Impl, public trace::UniformVisitor<JoinedReader> {
 public:
  explicit JoinedReader(std::vector<TraceReader> parts) {
    for (TraceReader& reader : parts) {
      parts_.push_back({std::move(reader)});
    }
    rewind();
  }

  bool read_next(Visitor& visitor) override {
    const auto next = std::ranges::min_element(parts_, {}, [](const JoinedPart& part) {
      return std::pair(part.is_read, part.reader.horizon());
    });
    if (next->is_read) {
      return false;
    }
    part_ = &*next;
    to_ = &visitor;
    // A part that has run out gives its losses at once, and with them its buffers back.
    do {
      next->is_read = !next->reader.read_next(*this);
    } while (!next->is_read && next->reader.horizon() == std::numeric_limits<Time>::max());
    return true;
  }

  [[nodiscard]] Time horizon() const override {
    Time earliest = std::numeric_limits<Time>::max();
    for (const JoinedPart& part : parts_) {
      earliest = std::min(earliest, part.reader.horizon());
    }
    return earliest;
  }

  void refresh() override {
    reopen([](TraceReader& reader) { reader.refresh(); });
  }

  void rewind() override {
    reopen([](TraceReader& reader) { reader.rewind(); });
    delivered_.clear();
  }

  void narrow(Time from, Time until) override {
    reopen([&](TraceReader& reader) { reader.narrow(from, until); });
    delivered_.clear();
  }

  [[nodiscard]] std::uint64_t remaining(std::string_view type) const override {
    std::uint64_t count = 0;
    for (const JoinedPart& part : parts_) {
      count += part.reader.remaining(type);
    }
    return count;
  }

  [[nodiscard]] bool finished() const override {
    return std::ranges::all_of(parts_, &TraceReader::finished, &JoinedPart::reader);
  }

  template <class Record>
  void handle(Record record) {
    if constexpr (requires { record.stack; }) {
      renumber(record.stack);
    }
    if constexpr (trace::Shaped<Record>) {
      record.shape = shared(*record.shape);
    } else if constexpr (std::is_same_v<Record, Frame>) {
      renumber(record);
    }
    if (is_first(record)) {
      trace::deliver(*to_, record);
    }
  }

 private:
  template <class Action>
  void reopen(const Action& action) {
    for (JoinedPart& part : parts_) {
      action(part.reader);
      part.is_read = false;
    }
  }

  /// Every part describes the process, its devices and its frames again.
  template <class Record>
  bool is_first(const Record& record) {
    if constexpr (std::is_same_v<Record, Process>) {
      return delivered_.emplace(trace::kSchema<Record>.chunk_type, record.pid).second;
    } else if constexpr (std::is_same_v<Record, Device> || std::is_same_v<Record, Frame>) {
      return delivered_.emplace(trace::kSchema<Record>.chunk_type, record.id).second;
    } else {
      return true;
    }
  }

  const Shape* shared(const Shape& own) {
    std::vector<const Shape*>& known = part_->shapes;
    known.resize(std::max<std::size_t>(known.size(), own.id + std::size_t{1}));
    return known[own.id] != nullptr ? known[own.id] : known[own.id] = shapes_.intern(own);
  }

  void renumber(Stack& stack) {
    if (stack) {
      const auto [entry, is_new] = part_->frame_ids.try_emplace(*stack);
      stack = is_new ? entry->second = ++frames_ : entry->second;
    }
  }

  void renumber(Frame& frame) {
    renumber(frame.parent);
    const auto [entry, is_new] = part_->frame_ids.try_emplace(frame.id);
    if (is_new) {
      const std::string content = fmt::format(
          "{} {} {} {} {} {}:{}{}:{}{}:{}{}", frame.parent.value_or(0), frame.line, frame.count,
          static_cast<int>(frame.kind), frame.address, frame.file.size(), frame.file,
          frame.function.size(), frame.function, frame.detail.size(), frame.detail, frame.build_id);
      entry->second = frames_by_content_.try_emplace(content, ++frames_).first->second;
    }
    frame.id = entry->second;
  }

  std::vector<JoinedPart> parts_;
  JoinedPart* part_ = nullptr;  // The one that is being read.
  Visitor* to_ = nullptr;
  trace::ShapeTable shapes_;
  std::unordered_map<std::string, std::uint32_t> frames_by_content_;
  std::uint32_t frames_ = 0;
  std::set<std::pair<std::uint16_t, std::uint32_t>> delivered_;
};

}  // namespace

Result<TraceReader> join_readers(std::vector<TraceReader> parts, const std::vector<Pause>& pauses,
                                 const std::string& name) {
  MemoryTrace between;
  for (const Pause& pause : pauses) {
    between.records().on_pause(pause);
  }
  Result<TraceReader> reader = between.read_back(name);
  UTILYZE_TRY(reader.status());
  parts.push_back(std::move(*reader));
  return TraceReader(std::make_unique<JoinedReader>(std::move(parts)));
}

}  // namespace utilyze::import
