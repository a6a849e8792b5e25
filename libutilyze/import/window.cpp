#include "import/window.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "trace/losses.h"
#include "trace/reader_impl.h"
#include "trace/schema.h"

namespace utilyze::import {
namespace {

template <class Record, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<Record, Types> || ...);

class WindowFilter : public trace::UniformVisitor<WindowFilter> {
 public:
  WindowFilter(const Window& window, Visitor& out) : window_(window), out_(out) {}

  template <class Record>
  void handle(const Record& record) {
    if (keeps(record)) {
      trace::deliver(out_, record);
    }
  }

 private:
  template <class Record>
  [[nodiscard]] bool keeps(const Record& record) const {
    if constexpr (std::is_same_v<Record, Loss>) {
      return !window_.is_whole || record.kind != loss::kCutOff;
    } else if constexpr (kIsOneOf<Record, Allocation, UmAllocation, UmFree>) {
      return record.start <= window_.end;
    } else if constexpr (kIsOneOf<Record, Range, Pause, Burst>) {
      return record.start < window_.end && record.end > window_.start;
    } else if constexpr (std::is_same_v<Record, Stall>) {
      return record.start >= window_.start && record.end <= window_.end;
    } else if constexpr (trace::Timed<Record>) {
      // Work without a time may be the window's, and so must count as lost.
      return record.start == 0 || (record.start >= window_.start && record.start <= window_.end);
    } else {
      return true;
    }
  }

  const Window& window_;
  Visitor& out_;
};

class WindowReader final : public TraceReader::Impl {
 public:
  WindowReader(const Window& window, TraceReader whole)
      : window_(window), whole_(std::move(whole)) {
    narrow(window.start, window.end);
  }

  bool read_next(Visitor& visitor) override {
    WindowFilter filter(window_, visitor);
    return whole_.read_next(filter);
  }
  [[nodiscard]] Time horizon() const override { return whole_.horizon(); }
  void refresh() override { whole_.refresh(); }
  void rewind() override { whole_.rewind(); }
  void narrow(Time from, Time until) override {
    whole_.narrow(std::max(from, window_.start), std::min(until, window_.end));
  }
  [[nodiscard]] std::uint64_t remaining(std::string_view type) const override {
    return whole_.remaining(type);
  }
  [[nodiscard]] bool finished() const override { return window_.is_whole || whole_.finished(); }

 private:
  Window window_;
  TraceReader whole_;
};

}  // namespace

TraceReader cut_to(const Window& window, TraceReader whole) {
  return TraceReader(std::make_unique<WindowReader>(window, std::move(whole)));
}

}  // namespace utilyze::import
