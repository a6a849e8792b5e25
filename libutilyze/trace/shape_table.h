// Interns kernel shapes by content.
#pragma once

#include <utilyze/records.h>

#include <cstddef>
#include <string>
#include <unordered_set>

namespace utilyze::trace {

class ShapeTable {
 public:
  /// The table's own copy of `shape`, with a dense id. It lives as long as the table.
  const Shape* intern(const Shape& shape);
  /// Null if it has no copy yet.
  [[nodiscard]] const Shape* find(const Shape& shape) const;

  [[nodiscard]] std::size_t size() const { return shapes_.size(); }

 private:
  // Both ignore the id, and the binary, which follows from the name.
  struct Hash {
    std::size_t operator()(const Shape& shape) const;
  };
  struct Equal {
    bool operator()(const Shape& left, const Shape& right) const;
  };

  std::unordered_set<std::string> names_;
  std::unordered_set<Shape, Hash, Equal> shapes_;
};

}  // namespace utilyze::trace
