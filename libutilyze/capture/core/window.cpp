#include "capture/core/window.h"

#include <algorithm>
#include <ranges>

#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// How long after a stop the launches before it are assumed to be still running.
constexpr Time kTailNs = 1'000'000'000;
constexpr std::size_t kMaxSpans = 4096;

}  // namespace

Window::Window(const Settings& settings, Recorder& recorder, Hooks hooks)
    : settings_(settings),
      recorder_(recorder),
      hooks_(std::move(hooks)),
      delay_over_(settings.delay.count() == 0),
      wanted_(!settings.start_by_api) {}

Status Window::start() {
  update([] {});
  if (settings_.delay.count() == 0 && !settings_.duration) {
    return {};
  }
  return timer_.start("utilyze-window", [this](const Signal& stop) { run_timer(stop); });
}

void Window::run_timer(const Signal& stop) {
  if (stop.wait(settings_.delay)) {
    return;
  }
  update([this] { delay_over_ = true; });
  if (!settings_.duration) {
    return;
  }
  while (!opened_.wait(std::chrono::seconds(1))) {
    if (stop.raised()) {
      return;
    }
  }
  if (!stop.wait(*settings_.duration)) {
    recorder_.notice({source::kRecording, kEndedAtDuration, "Recording ended at UTILYZE_DURATION."},
                     true);
    end();
  }
}

void Window::set_wanted(bool wanted) {
  update([&] { wanted_ = wanted; });
}

void Window::hold(bool held) {
  update([&] { holds_ += held ? 1 : -1; });
}

void Window::end() {
  timer_.request_stop();
  update([this] { ended_ = true; });
}

void Window::update(const std::function<void()>& change) {
  const std::scoped_lock lock(change_mutex_);
  change();
  is_wanted_ = delay_over_ && wanted_ && !ended_;
  const bool open = (is_wanted_ && !settings_.is_on_demand()) || (holds_ > 0 && !ended_);
  if (open == open_) {
    return;
  }
  const Time now = hooks_.now();
  std::optional<Time> paused_at;
  {
    const std::scoped_lock spans_lock(spans_mutex_);
    if (open) {
      paused_at = spans_.empty() ? std::nullopt : spans_.back().end;
      spans_.push_back({now, std::nullopt});
      if (spans_.size() > kMaxSpans) {
        spans_.pop_front();
      }
    } else {
      spans_.back().end = now;
    }
  }
  if (paused_at && !settings_.is_on_demand()) {
    recorder_.write([&](Visitor& out, trace::ShapeTable&) { out.on_pause({*paused_at, now}); });
  }
  open_ = open;
  hooks_.apply(open);
  if (open) {
    opened_.raise();
  }
}

bool Window::is_over(Time now) const { return ended_ && !covers(now, now); }

bool Window::covers(Time start, Time end) const { return overlaps(start, end, kTailNs); }

bool Window::was_open_at(Time time) const { return overlaps(time, time, 0); }

std::optional<Time> Window::closing_after(Time time) const {
  const std::scoped_lock lock(spans_mutex_);
  const auto span =
      std::ranges::find_if(spans_, [&](const Span& s) { return !s.end || *s.end >= time; });
  return span == spans_.end() ? time : span->end;
}

bool Window::overlaps(Time start, Time end, Time tail) const {
  const std::scoped_lock lock(spans_mutex_);
  return std::ranges::any_of(std::views::reverse(spans_), [&](const Span& span) {
    return end >= span.start && (!span.end || start <= *span.end + tail);
  });
}

}  // namespace utilyze::capture
