// Keeps the sampler within its share of a core.
#pragma once

#include <chrono>

#include "base/worker.h"

namespace utilyze::capture {

/// The default unit counters nearly double the cost of a sample. They are decoded while CPU time is
/// left for them, and in any case now and then, so that no long part of a run is without them.
class DecodeBudget {
 public:
  explicit DecodeBudget(Clock::time_point now) : spent_at_(now), units_at_(now) {}

  [[nodiscard]] bool allows_units(Clock::time_point now) const;
  void spend(Clock::duration cpu, bool had_units, Clock::time_point now);

 private:
  using Seconds = std::chrono::duration<double>;

  /// The most that can be saved up, or owed. A run starts with it, so a short one has all counters.
  static constexpr Seconds kMaxCredit{0.7};

  [[nodiscard]] Seconds credit(Clock::time_point now) const;

  Seconds credit_ = kMaxCredit;
  Clock::time_point spent_at_;
  Clock::time_point units_at_;
};

}  // namespace utilyze::capture
