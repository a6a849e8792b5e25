// What stands behind a TraceReader: one file, or a view of other readers.
#pragma once

#include <utilyze/reader.h>

namespace utilyze {

/// Each method is as TraceReader describes it.
class TraceReader::Impl {
 public:
  Impl() = default;
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  Impl(Impl&&) = delete;
  Impl& operator=(Impl&&) = delete;
  virtual ~Impl() = default;

  virtual bool read_next(Visitor& visitor) = 0;
  [[nodiscard]] virtual Time horizon() const = 0;
  virtual void refresh() = 0;
  virtual void rewind() = 0;
  virtual void narrow(Time from, Time until) = 0;
  [[nodiscard]] virtual std::uint64_t remaining(std::string_view type) const = 0;
  [[nodiscard]] virtual bool finished() const = 0;
};

}  // namespace utilyze
