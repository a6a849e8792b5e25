#include "capture/core/window.h"

#include <algorithm>
#include <ranges>

namespace utilyze::capture {

std::optional<Time> Window::note_switch(bool opens, Time now) {
  constexpr std::size_t kMaxSpans = 4096;
  const std::scoped_lock lock(mutex_);
  if (!opens) {
    spans_.back().end = now;
    return std::nullopt;
  }
  const std::optional<Time> paused_at = spans_.empty() ? std::nullopt : spans_.back().end;
  spans_.push_back({now, std::nullopt});
  if (spans_.size() > kMaxSpans) {
    spans_.pop_front();
  }
  return paused_at;
}

std::optional<Time> Window::closing_after(Time time) const {
  const std::scoped_lock lock(mutex_);
  const auto span =
      std::ranges::find_if(spans_, [&](const Span& s) { return !s.end || *s.end >= time; });
  return span == spans_.end() ? time : span->end;
}

bool Window::overlaps(Time start, Time end, Time tail) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(std::views::reverse(spans_), [&](const Span& span) {
    return end >= span.start && (!span.end || start <= *span.end + tail);
  });
}

}  // namespace utilyze::capture
