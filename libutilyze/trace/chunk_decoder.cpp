#include "trace/chunk_decoder.h"

#include <algorithm>

namespace utilyze::trace {

void ChunkDecoder::define(const Shape& shape) {
  const Shape* kept = stored_shapes_[shape.id] = shapes_.intern(shape);
  // Writers number them from 0, and an array is faster to look in.
  if (shape.id <= first_shapes_.size()) {
    first_shapes_.resize(std::max<std::size_t>(first_shapes_.size(), shape.id + 1));
    first_shapes_[shape.id] = kept;
  }
}

const Shape* ChunkDecoder::find_shape(std::uint64_t id) {
  if (const auto found = stored_shapes_.find(id); found != stored_shapes_.end()) {
    return found->second;
  }
  // The chunk that defined it is damaged, but the launch's times are good.
  ++unnamed_;
  return shapes_.intern({.name = "(name lost)"});
}

}  // namespace utilyze::trace
