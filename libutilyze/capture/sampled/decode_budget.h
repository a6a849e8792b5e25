// Keeps the sampler within its share of a core.
#pragma once

#include <chrono>
#include <vector>

#include "base/worker.h"

namespace utilyze::capture {

/// The means of the built-in metrics over some samples. Empty if there were none.
using Load = std::vector<double>;

/// The default unit counters nearly double the cost of a sample. They are decoded while CPU time is
/// left for them. Beyond that, they get a stretch now and then, and one for each new kernel and
/// kind of load, since a long start-up must not use up what the work after it needs.
class DecodeBudget {
 public:
  explicit DecodeBudget(Clock::time_point now) : spent_at_(now), units_at_(now) {}

  [[nodiscard]] bool allows_units(Clock::time_point now) const;
  /// `news` changes when the application shows a new kernel.
  void note_kernels(std::uint64_t news, Clock::time_point now);
  void spend(Clock::duration cpu, bool had_units, const Load& load, Clock::time_point now);

 private:
  using Seconds = std::chrono::duration<double>;

  /// The most that can be saved up, or owed. A run starts with it, so a short one has all counters.
  static constexpr Seconds kMaxCredit{0.5};

  [[nodiscard]] Seconds credit(Clock::time_point now) const;

  Seconds credit_ = kMaxCredit;
  Clock::time_point spent_at_;
  Clock::time_point units_at_;
  Clock::time_point new_load_until_;
  std::vector<Load> loads_;
  std::uint64_t kernel_news_ = 0;
};

}  // namespace utilyze::capture
