// Puts all that is recorded of one device into time order, for those who need it so.
#pragma once

#include <cstdint>

#include "analysis/clock_summary.h"
#include "analysis/sample_mixer.h"
#include "analysis/time_ledger.h"
#include "analysis/time_order.h"

namespace utilyze::analysis {

class Timeline {
 public:
  explicit Timeline(bool windowed) : ledger(windowed) {}

  // In any order, but not before a horizon that was already given.
  void add_work(Time start, Time end, std::uint32_t subject, bool continues) {
    events_.push({start, end, subject, continues ? Kind::kContinuingWork : Kind::kWork});
  }
  void add_pause(Time start, Time end) { events_.push({start, end, 0, Kind::kPause}); }
  void add_window(Time start, Time end) { events_.push({start, end, 0, Kind::kWindow}); }
  void add_sample(SampleValues sample) { samples_.push(std::move(sample)); }
  void add_reading(const ClockReading& reading) { readings_.push(reading); }

  /// Passes on all that starts before `horizon`, and forgets it.
  void advance(Time horizon);

  SampleMixer mixer;
  TimeLedger ledger;
  ClockSummary clocks;

 private:
  enum class Kind : std::uint8_t { kWork, kContinuingWork, kPause, kWindow };
  struct Event {
    Time start = 0;
    Time end = 0;
    std::uint32_t subject = 0;
    Kind kind = Kind::kWork;
  };

  void pass_samples(Time until);
  void pass_events(Time until);

  TimeQueue<Event> events_;
  TimeQueue<SampleValues> samples_;
  TimeQueue<ClockReading> readings_;
};

}  // namespace utilyze::analysis
