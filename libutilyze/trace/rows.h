// Records to columns and back, driven by the schema.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>
#include <vector>

#include "trace/columns.h"
#include "trace/schema.h"

namespace utilyze::trace {
namespace detail {

/// The number that a differentially coded field is stored relative to.
template <class F, class Record>
std::uint64_t base_of(const F& field, const Record& previous, const Record& current) {
  if constexpr (F::kCoding == Coding::kEnd) {
    return current.start;
  } else if constexpr (F::kCoding == Coding::kStart && requires { previous.end; }) {
    return previous.end;
  } else {
    return previous.*field.member;
  }
}

/// One column's state per field; `Stream` is where its bytes go or come from.
template <class F, class Stream>
struct Lane {
  F field;
  Cell<typename F::Type> cell{};
  Stream stream{};
  bool present = false;
};

template <class Record, class Stream>
auto make_lanes() {
  return std::apply(
      [](auto... field) { return std::tuple{Lane<decltype(field), Stream>{field}...}; },
      kSchema<Record>.fields);
}

}  // namespace detail

/// Collects the rows of one chunk.
template <class Record>
class RowEncoder {
 public:
  void add(const Record& record) {
    std::apply([&](auto&... lane) { (put(lane, record), ...); }, lanes_);
    previous_ = record;
    ++rows_;
    if constexpr (Timed<Record>) {
      // Time 0 means "not measured", and must not hold back a reader that goes in time order.
      if (record.start != 0) {
        first_time_ = std::min(first_time_, record.start);
      }
      last_time_ = std::max(last_time_, record.start);
      if constexpr (requires { record.end; }) {
        last_time_ = std::max(last_time_, record.end);
      }
    }
  }

  [[nodiscard]] std::uint32_t rows() const { return rows_; }
  [[nodiscard]] Time last_time() const { return last_time_; }

  [[nodiscard]] std::size_t bytes() const {
    return std::apply([](const auto&... lane) { return (lane.stream.size() + ...); }, lanes_);
  }

  [[nodiscard]] ChunkHeader header() const {
    return {
        .type = kSchema<Record>.chunk_type,
        .records = rows_,
        .first_time = Timed<Record> ? first_time_ : 0,
        .reach = first_time_ <= last_time_ ? reach_of(last_time_ - first_time_) : std::uint16_t{0}};
  }

  [[nodiscard]] std::vector<Column> columns() const {
    return std::apply(
        [](const auto&... lane) {
          return std::vector<Column>{{lane.field.column, lane.stream}...};
        },
        lanes_);
  }

 private:
  template <class F>
  void put(detail::Lane<F, std::string>& lane, const Record& record) {
    const auto& value = record.*lane.field.member;
    if constexpr (F::kCoding == Coding::kPlain) {
      lane.cell.put(lane.stream, value);
    } else {
      put_varint(lane.stream, zigzag(value - detail::base_of(lane.field, previous_, record)));
    }
  }

  decltype(detail::make_lanes<Record, std::string>()) lanes_ =
      detail::make_lanes<Record, std::string>();
  Record previous_{};  // Only its integers are read: its views may dangle.
  std::uint32_t rows_ = 0;
  Time first_time_ = std::numeric_limits<Time>::max();
  Time last_time_ = 0;
};

/// Reads the rows of one chunk in turn. `find_shape` maps a stored id to a Shape.
template <class Record, class FindShape>
class RowDecoder {
 public:
  RowDecoder(const std::vector<Column>& columns, FindShape find_shape) : find_shape_(find_shape) {
    const auto attach = [&](auto& lane) {
      const auto column = std::ranges::find(columns, lane.field.column, &Column::id);
      lane.present = column != columns.end();
      if (lane.present) {
        lane.stream = ByteCursor(column->bytes);
      }
    };
    std::apply([&](auto&... lane) { (attach(lane), ...); }, lanes_);
  }

  /// Null if a column ran out or held an impossible value.
  const Record* next() {
    // Two records take turns: copying one that was just written field by field stalls the CPU.
    previous_ = latest_;
    latest_ = &rows_[latest_ == rows_.data() ? 1 : 0];
    const bool whole =
        std::apply([&](auto&... lane) { return (get(lane, *latest_) && ...); }, lanes_);
    return whole ? latest_ : nullptr;
  }

 private:
  template <class F>
  bool get(detail::Lane<F, ByteCursor>& lane, Record& record) {
    auto& value = record.*lane.field.member;
    ByteCursor& in = lane.stream;
    if (!lane.present) {
      return lane.field.need == Need::kOptional;
    }
    if constexpr (std::is_same_v<typename F::Type, const Shape*>) {
      value = find_shape_(in.varint());
    } else if constexpr (F::kCoding == Coding::kPlain) {
      value = lane.cell.get(in);
    } else {
      const std::uint64_t base = detail::base_of(lane.field, *previous_, record);
      value = narrow<typename F::Type>(base + unzigzag(in.varint()), in);
    }
    return !in.failed();
  }

  decltype(detail::make_lanes<Record, ByteCursor>()) lanes_ =
      detail::make_lanes<Record, ByteCursor>();
  FindShape find_shape_;
  std::array<Record, 2> rows_{};
  Record* latest_ = rows_.data();
  const Record* previous_ = nullptr;
};

/// Calls `action` with each row in turn. False if one of them is damaged, and ends the chunk.
template <class Record, class Action, class FindShape = std::nullptr_t>
bool read_rows(const ChunkHeader& header, const std::vector<Column>& columns, const Action& action,
               const FindShape& find_shape = {}) {
  RowDecoder<Record, FindShape> decoder(columns, find_shape);
  for (std::uint32_t row = 0; row < header.records; ++row) {
    const Record* record = decoder.next();
    if (record == nullptr) {
      return false;
    }
    action(*record);
  }
  return true;
}

}  // namespace utilyze::trace
