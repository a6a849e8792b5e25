// The steps that a program marks with ranges, and those that its framework does.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/steps/loop.h"

namespace utilyze::analysis {

/// Feed it a process's work in order. Each `now()` gives the Moment at which the work starts.
class MarkedLoops {
 public:
  MarkedLoops();

  /// Before the first work of a range that is named like a step, and is open for `host_ns`.
  void add_step(std::uint32_t name, const Moment& now, Time host_ns);

  /// `in_update`: it was launched in an optimiser's step, as PyTorch's range or the stack shows.
  template <class Now>
  void add_work(Time start, Time end, bool in_step, bool in_update, const Now& now) {
    if (latest_ != nullptr && in_step) {
      latest_->end.reset();
      latest_->work_end = std::max(latest_->work_end, end);
      latest_->work += end - start;
      latest_->updates = latest_->updates || in_update;
    } else if (latest_ != nullptr && !latest_->end) {
      latest_->end = now();
    }
    if (in_update == after_update_.has_value()) {
      switch_update(in_update, now());
    }
  }

  /// Puts them first among the `loops` that weaker evidence gave, and drops those that they
  /// outrank.
  void add_to(std::vector<Loop>& loops, const Moment& end) const;

  [[nodiscard]] std::vector<Recurrence*> recurrences();

  /// With stacks alone, a program's first optimiser's step cannot be told from its set-up.
  bool has_update_ranges = false;

 private:
  /// The ranges of one name.
  struct Steps {
    Recurrence starts;
    Time host_ns = 0;  // Of the last.
    // Of the work within them.
    Time work = 0;
    Time work_end = 0;
    bool updates = false;
    std::optional<Moment> end;  // That of the first work after the last.
  };

  void switch_update(bool in_update, const Moment& now);
  [[nodiscard]] static Loop loop_of(const Steps& steps, const Moment& end);
  [[nodiscard]] Loop updates(const Moment& end) const;

  std::map<std::uint32_t, Steps> steps_;  // By name.
  Steps* latest_ = nullptr;
  // An optimiser's step runs from the end of one update to the end of the next.
  Recurrence updates_;
  Recurrence pairs_of_updates_;
  std::optional<Moment> after_update_;  // The first work since. Empty during an update.
};

}  // namespace utilyze::analysis
