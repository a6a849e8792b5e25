// Gives PM samples trustworthy times, and counts the ones that went missing.
//
// With CUPTI 13.0, samples can vanish with no overflow flag, and runs of them can come with
// start == end but good values. Such a run is re-timed if it exactly fills the gap it lies in.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace utilyze::capture {

struct RawSample {
  Time start = 0;
  Time end = 0;
  std::vector<double> values;  ///< Empty for a sample that is not wanted.
};

class SampleClock {
 public:
  /// If the trigger counts clock cycles, the interval is only a first guess and is learnt.
  SampleClock(Time interval, bool counts_cycles)
      : interval_(interval), counts_cycles_(counts_cycles) {}

  /// Appends to `out` the samples whose times are now settled.
  void add(RawSample sample, std::vector<RawSample>& out);

  /// Gives up on samples that are still waiting for their times.
  void finish();

  /// The samples lost since the last call.
  std::uint64_t take_lost() { return std::exchange(lost_, 0); }

 private:
  [[nodiscard]] std::uint64_t intervals_in(Time length) const {
    return (length + interval_ / 2) / interval_;
  }

  Time interval_;
  bool counts_cycles_;
  std::optional<Time> settled_until_;
  std::vector<RawSample> untimed_;
  std::uint64_t lost_ = 0;
};

}  // namespace utilyze::capture
