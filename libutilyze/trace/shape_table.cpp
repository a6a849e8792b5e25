#include "trace/shape_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <tuple>

namespace utilyze::trace {

std::size_t ShapeTable::Hash::operator()(const Shape& shape) const {
  const std::array geometry{shape.grid.x,
                            shape.grid.y,
                            shape.grid.z,
                            shape.block.x,
                            shape.block.y,
                            shape.block.z,
                            shape.registers.value_or(0),
                            shape.shared_bytes.value_or(0)};
  return XXH64(shape.name.data(), shape.name.size(), XXH64(geometry.data(), sizeof geometry, 0));
}

bool ShapeTable::Equal::operator()(const Shape& left, const Shape& right) const {
  const auto content = [](const Shape& shape) {
    return std::tie(shape.grid, shape.block, shape.registers, shape.shared_bytes, shape.sm_count,
                    shape.local_bytes, shape.name);
  };
  return content(left) == content(right);
}

const Shape* ShapeTable::find(const Shape& shape) const {
  const auto found = shapes_.find(shape);
  return found == shapes_.end() ? nullptr : &*found;
}

const Shape* ShapeTable::intern(const Shape& shape) {
  if (const Shape* known = find(shape)) {
    return known;
  }
  Shape copy = shape;
  copy.id = static_cast<std::uint32_t>(shapes_.size());
  copy.name = *names_.emplace(shape.name).first;
  copy.binary = *names_.emplace(shape.binary).first;
  return &*shapes_.insert(copy).first;
}

}  // namespace utilyze::trace
