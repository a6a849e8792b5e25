// The steps that a program marks with ranges, and those that its framework does.
#pragma once

#include <optional>
#include <vector>

#include "analysis/steps/loop.h"

namespace utilyze::analysis {

/// Feed it a process's work in order. Each `now()` gives the Moment at which the work starts.
class MarkedLoops {
 public:
  MarkedLoops();

  /// Before the first work of a range that is named like a step, and is open for `host_ns`.
  void add_step(const Moment& now, Time host_ns);

  /// `in_update`: it was launched in the range that PyTorch puts around an optimiser's step.
  template <class Now>
  void add_work(Time end, bool in_step, bool in_update, const Now& now) {
    if (in_step) {
      steps_end_.reset();
      work_end_ = std::max(work_end_, end);
    } else if (steps_.marks() > 0 && !steps_end_) {
      steps_end_ = now();
    }
    if (in_update == after_update_.has_value()) {
      switch_update(in_update, now());
    }
  }

  /// Puts them first among the `loops` that weaker evidence gave, and drops those that they
  /// outrank.
  void add_to(std::vector<Loop>& loops, const Moment& end) const;

  [[nodiscard]] std::vector<Recurrence*> recurrences() {
    return {&steps_, &updates_, &pairs_of_updates_};
  }

 private:
  void switch_update(bool in_update, const Moment& now);
  [[nodiscard]] Loop steps(const Moment& end) const;
  [[nodiscard]] Loop updates(const Moment& end) const;

  Recurrence steps_;
  Time host_ns_ = 0;   // Of the last step.
  Time work_end_ = 0;  // Of the work in steps.
  std::optional<Moment> steps_end_;
  // An optimiser's step runs from the end of one update to the end of the next.
  Recurrence updates_;
  Recurrence pairs_of_updates_;
  std::optional<Moment> after_update_;  // The first work since. Empty during an update.
};

}  // namespace utilyze::analysis
