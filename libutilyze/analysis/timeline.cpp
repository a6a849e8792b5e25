#include "analysis/timeline.h"

#include <algorithm>
#include <utility>

#include "analysis/time_order.h"

namespace utilyze::analysis {

void Timeline::advance(Time horizon, SampleMixer& mixer) {
  restore_order(events_, sorted_events_, &Event::start);
  restore_order(samples_, sorted_samples_, &SampleValues::start);
  auto event = events_.begin();
  auto sample = samples_.begin();
  while (true) {
    const Time until = sample == samples_.end() ? horizon : std::min(sample->start, horizon);
    for (; event != events_.end() && event->start < until; ++event) {
      pass(*event, mixer);
    }
    if (until == horizon) {
      break;
    }
    mixer.add_sample(std::move(*sample++));
  }
  events_.erase(events_.begin(), event);
  samples_.erase(samples_.begin(), sample);
  sorted_events_ = events_.size();
  sorted_samples_ = samples_.size();
}

void Timeline::pass(const Event& event, SampleMixer& mixer) {
  if (event.subject == kPause) {
    mixer.add_pause(event.start, event.end);
    pauses_.push_back(event);
    return;
  }
  mixer.add_work(event.start, event.end, event.subject);
  if (!std::exchange(started_, true)) {
    busy_until_ = event.start;
  }
  if (event.start > busy_until_) {
    Time paused = 0;
    Time counted_until = busy_until_;
    for (const Event& pause : pauses_) {
      const Time to = std::min(pause.end, event.start);
      paused += to - std::min(std::max(pause.start, counted_until), to);
      counted_until = std::max(counted_until, to);
    }
    std::erase_if(pauses_, [&](const Event& pause) { return pause.end <= event.start; });
    time_.paused_ns += paused;
    time_.span_ns += event.start - busy_until_ - paused;
    busy_until_ = event.start;
  }
  if (event.end > busy_until_) {
    time_.busy_ns += event.end - busy_until_;
    time_.span_ns += event.end - busy_until_;
    busy_until_ = event.end;
  }
}

}  // namespace utilyze::analysis
