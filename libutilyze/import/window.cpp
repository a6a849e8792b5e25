#include "import/window.h"

#include <algorithm>
#include <utility>

#include "import/common/record_handler.h"
#include "trace/reader_impl.h"

namespace utilyze::import {
namespace {

class WindowReader final : public TraceReader::Impl {
 public:
  WindowReader(const Window& window, TraceReader whole)
      : window_(window), whole_(std::move(whole)) {
    narrow(window.start, window.end);
  }

  bool read_next(Visitor& visitor) override {
    RecordHandler filter([&](const auto& record) {
      if (window_.keeps(record)) {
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
