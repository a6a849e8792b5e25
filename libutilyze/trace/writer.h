// Encodes records as a binary trace.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/pinned.h"

namespace utilyze::trace {

struct EncodedBytes {
  std::string bytes;
  /// The file header, the end, and the small chunks that others depend on or that explain a loss.
  bool essential = false;
  std::uint32_t kernels = 0;  ///< Those with valid times, which a report counts.
};

/// Takes the file's bytes in order. It may refuse bytes that are not essential by returning a loss
/// kind, a constant, under which the writer then counts their records. The time of work that
/// was refused becomes a pause, so that it is not taken for idle.
using ByteSink = std::function<std::optional<std::string_view>(EncodedBytes)>;

/// Not thread-safe. All shapes passed to one writer must come from one ShapeTable or reader.
class Writer : Pinned {
 public:
  explicit Writer(ByteSink sink);
  ~Writer();

  /// Where records go in. A chunk is emitted whenever one is full.
  Visitor& records();

  /// Emits all that has been added.
  void flush();

  /// Flushes, then marks the trace as finished. Nothing may be added afterwards.
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace utilyze::trace
