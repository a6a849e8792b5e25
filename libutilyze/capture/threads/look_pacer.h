// Spaces the looks at a process's threads.
#pragma once

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

#include "base/worker.h"

namespace utilyze::capture {

/// The distances are random, so that they fall in step with no loop of the program's. They grow
/// where deep stacks or many threads would take more than a share of a core. Use it on one thread.
class LookPacer {
 public:
  explicit LookPacer(double share_of_core) : share_of_core_(share_of_core) {}

  /// Call it after each look.
  std::chrono::nanoseconds sleep_for(
      std::chrono::nanoseconds period = std::chrono::milliseconds(1)) {
    constexpr double kWeightOfLatest = 0.02;
    const std::chrono::nanoseconds used = thread_cpu_time();
    // A look that meets new code takes far longer than the usual one.
    const double spent = std::min(static_cast<double>((used - std::exchange(used_, used)).count()),
                                  4 * usual_ns_ + 100'000);
    usual_ns_ += kWeightOfLatest * (spent - usual_ns_);
    const double mean = std::max(static_cast<double>(period.count()), usual_ns_ / share_of_core_);
    return std::chrono::nanoseconds(static_cast<std::int64_t>(
        (mean - usual_ns_) * std::uniform_real_distribution(0.5, 1.5)(random_)));
  }

 private:
  double share_of_core_;
  double usual_ns_ = 0;
  std::chrono::nanoseconds used_ = thread_cpu_time();
  std::minstd_rand random_{static_cast<std::uint32_t>(wall_ns())};
};

/// What the library's own looks may take.
inline constexpr double kShareOfCoreInHost = 0.08;

}  // namespace utilyze::capture
