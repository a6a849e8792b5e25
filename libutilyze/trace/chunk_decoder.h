// Turns the columns of one file's chunks into records, and keeps the shapes that they refer to.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "trace/chunk.h"
#include "trace/rows.h"
#include "trace/shape_table.h"

namespace utilyze::trace {

class ChunkDecoder {
 public:
  /// Calls `action` with each row in turn. False if one of them is damaged, and ends the chunk.
  template <class Record, class Action>
  bool read_rows(const ChunkHeader& header, const std::vector<Column>& columns,
                 const Action& action) {
    const auto find = [this](std::uint64_t id) {
      const Shape* shape = id < first_shapes_.size() ? first_shapes_[id] : nullptr;
      return shape != nullptr ? shape : find_shape(id);
    };
    RowDecoder<Record, decltype(find)> decoder(columns, find);
    for (std::uint32_t row = 0; row < header.records; ++row) {
      const Record* record = decoder.next();
      if (record == nullptr) {
        return false;
      }
      action(*record);
    }
    return true;
  }

  /// Makes a row of a chunk of shapes known to the chunks that follow.
  void define(const Shape& shape);

  /// How many rows have referred to a shape that was never defined.
  [[nodiscard]] std::uint64_t unnamed() const { return unnamed_; }
  void reset_unnamed() { unnamed_ = 0; }

 private:
  const Shape* find_shape(std::uint64_t id);

  ShapeTable shapes_;
  std::unordered_map<std::uint64_t, const Shape*> stored_shapes_;
  std::vector<const Shape*> first_shapes_;  // A faster copy of most of them; null for the rest.
  std::uint64_t unnamed_ = 0;
};

}  // namespace utilyze::trace
