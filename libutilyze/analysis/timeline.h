// Puts one device's work, samples and pauses into time order, and measures how busy it was.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "analysis/sample_mixer.h"

namespace utilyze::analysis {

struct BusyTime {
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;
  std::uint64_t paused_ns = 0;
};

class Timeline {
 public:
  // In any order, but not before a horizon that was already given.
  void add_work(Time start, Time end, std::uint32_t subject) {
    events_.push_back({start, end, subject});
  }
  void add_pause(Time start, Time end) { events_.push_back({start, end, kPause}); }
  void add_sample(SampleValues sample) { samples_.push_back(std::move(sample)); }

  /// Passes all that starts before `horizon` to the mixer, and forgets it.
  void advance(Time horizon, SampleMixer& mixer);

  /// Of the work passed so far. Idle time within a pause is unknown, and is left out of the span.
  [[nodiscard]] const BusyTime& busy_time() const { return time_; }

 private:
  static constexpr std::uint32_t kPause = std::numeric_limits<std::uint32_t>::max();

  struct Event {
    Time start = 0;
    Time end = 0;
    std::uint32_t subject = 0;
  };

  void pass(const Event& event, SampleMixer& mixer);

  std::vector<Event> events_;
  std::vector<SampleValues> samples_;
  std::size_t sorted_events_ = 0;
  std::size_t sorted_samples_ = 0;

  BusyTime time_;
  bool started_ = false;
  Time busy_until_ = 0;
  std::vector<Event> pauses_;  // Those that may reach into a gap that is not yet counted.
};

}  // namespace utilyze::analysis
