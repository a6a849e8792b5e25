#include "import/window.h"

#include <algorithm>
#include <utility>

#include "import/common/record_handler.h"
#include "trace/losses.h"
#include "trace/reader_impl.h"

namespace utilyze::import {
namespace {

template <class Record>
bool keeps(const Window& window, const Record& record) {
  if constexpr (std::is_same_v<Record, Loss>) {
    return !window.is_whole || record.kind != loss::kCutOff;
  } else if constexpr (kIsOneOf<Record, Allocation, UmAllocation, UmFree>) {
    return record.start <= window.end;
  } else if constexpr (kIsOneOf<Record, Range, Pause, Burst>) {
    return record.start < window.end && record.end > window.start;
  } else if constexpr (std::is_same_v<Record, Stall>) {
    return record.start >= window.start && record.end <= window.end;
  } else if constexpr (trace::Timed<Record>) {
    // Work without a time may be the window's, and so must count as lost.
    return record.start == 0 || (record.start >= window.start && record.start <= window.end);
  } else {
    return true;
  }
}

class WindowReader final : public TraceReader::Impl {
 public:
  WindowReader(const Window& window, TraceReader whole)
      : window_(window), whole_(std::move(whole)) {
    narrow(window.start, window.end);
  }

  bool read_next(Visitor& visitor) override {
    RecordHandler filter([&](const auto& record) {
      if (keeps(window_, record)) {
        trace::deliver(visitor, record);
      }
    });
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
