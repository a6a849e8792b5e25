// When the next burst begins and how long it may last, so that cost, disk and leaks stay in bounds.
#pragma once

#include <utilyze/records.h>

#include <deque>
#include <optional>
#include <string_view>

namespace utilyze::capture {

/// The first instant after `now` of a random series whose mean distance is `spacing_ns`, rounded up
/// to a power of two. Each series is part of all denser ones with its seed, so ranks burst together
/// by the wall clock alone, even if their spacings differ.
Time next_instant(Time now, double spacing_ns, std::uint64_t seed);

class BurstPlan {
 public:
  struct Spent {
    Time length_ns = 0;  ///< For which the counters were held.
    double cost_ns = 0;
    std::uint64_t bytes = 0;
    std::optional<Time> step_ns{};
    bool ran_to_its_limit = false;
  };

  /// `budget` is a share of the program's time. The ranks of a job must give the same `job`.
  BurstPlan(double budget, std::string_view job, Time now);

  void add(const Spent& spent, Time now);

  [[nodiscard]] Time next_start(Time now) const { return next_instant(now, spacing_ns_, seed_); }
  [[nodiscard]] Time next_extra(Time now) const;
  /// Whether the budget has room for a burst out of turn.
  [[nodiscard]] bool allows_extra(Time now) const;

  [[nodiscard]] Time min_length() const;
  [[nodiscard]] Time max_length() const { return max_length_; }

 private:
  double budget_;
  std::uint64_t seed_;
  double spacing_ns_ = 1e9;
  double paid_until_;  // What has been spent so far fits the budget once this time has come.
  double disk_paid_until_;
  Time last_end_;
  Time max_length_ = 4'000'000'000;
  std::deque<Time> step_ns_;  // Of the latest bursts that found steps.
};

/// How many times CUPTI may have been detached at an age, if `most` is the limit. Bursts that
/// detach get ever rarer, so that the limit lasts for a month.
double detachments_by(Time age_ns, std::uint64_t most);

}  // namespace utilyze::capture
