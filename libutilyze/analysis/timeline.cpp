#include "analysis/timeline.h"

#include <utility>

namespace utilyze::analysis {

void Timeline::advance(Time horizon) {
  readings_.take_before(horizon, [this](const ClockReading& reading) {
    pass_samples(reading.start);
    clocks.add(reading, ledger.busy_ns());
  });
  pass_samples(horizon);
}

void Timeline::pass_samples(Time until) {
  samples_.take_before(until, [this](SampleValues& sample) {
    pass_events(sample.start);
    mixer.add_sample(std::move(sample));
  });
  pass_events(until);
}

void Timeline::pass_events(Time until) {
  events_.take_before(until, [this](const Event& event) {
    if (event.kind == Kind::kPause) {
      mixer.add_pause(event.start, event.end);
      ledger.add_pause(event.start, event.end);
    } else if (event.kind == Kind::kWindow) {
      ledger.add_window(event.start, event.end);
    } else {
      mixer.add_work(event.start, event.end, event.subject);
      ledger.add_work(event.start, event.end, event.subject, event.kind == Kind::kContinuingWork);
    }
  });
}

}  // namespace utilyze::analysis
