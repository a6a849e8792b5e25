// Tells when a set of metrics must give way to a cheaper one.
#pragma once

#include <chrono>

#include "base/worker.h"
#include "capture/sampled/decode_budget.h"
#include "nvidia/counters/pm_sampler.h"

namespace utilyze::capture {

/// One decode, with the evaluation of its samples.
struct DecodeRound {
  nvidia::DecodedSamples decoded;
  Clock::duration backlog{};  ///< From the start of the round before to the start of this one.
  Clock::duration took{};
  Clock::duration cpu{};
  Load load{};
};

/// An error if too few of the samples that were due have come.
Status check_count(std::size_t count, std::size_t due, bool counts_cycles);

class SampleWatch {
 public:
  SampleWatch(std::chrono::nanoseconds interval, bool counts_cycles, bool is_costly)
      : interval_(interval), counts_cycles_(counts_cycles), is_costly_(is_costly) {}

  /// An error if the samples have stopped coming, or come faster than they are decoded. Of a costly
  /// set, the latter is told while the hardware's buffer still has room. A cheap set has room for
  /// seconds, and a change would cost samples and save next to nothing, so no delay is held against
  /// it.
  Status add(const DecodeRound& round);

 private:
  Status check_rate(const DecodeRound& round);

  std::chrono::nanoseconds interval_;
  bool counts_cycles_;
  bool is_costly_;
  bool has_worked_ = false;
  Clock::duration period_{};
  std::size_t count_ = 0;
  Clock::duration bad_for_{};  // The periods before this one that all had too few samples.
};

}  // namespace utilyze::capture
