// What stands behind a TraceReader: one file, or a view of other readers.
#pragma once

#include <utilyze/reader.h>

#include "base/pinned.h"
#include "trace/growing_file.h"

namespace utilyze {

/// Each method is as TraceReader describes it.
class TraceReader::Impl : Pinned {
 public:
  virtual ~Impl() = default;

  virtual bool read_next(Visitor& visitor) = 0;
  [[nodiscard]] virtual Time horizon() const = 0;
  virtual void refresh() = 0;
  virtual void rewind() = 0;
  virtual void narrow(Time from, Time until) = 0;
  [[nodiscard]] virtual std::uint64_t remaining(std::string_view type) const = 0;
  [[nodiscard]] virtual bool finished() const = 0;
};

/// A reader of the `earlier` chunks of a file, and of all from the file's position on. It fails if
/// they are beyond the format's limits.
Result<TraceReader> reader_of(trace::GrowingFile file, std::vector<trace::ChunkLocation> earlier,
                              const std::string& name);

}  // namespace utilyze
