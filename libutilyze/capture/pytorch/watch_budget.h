// Decides when PyTorch's operators are watched, which slows a program that the host holds back.
#pragma once

#include <algorithm>
#include <cstdint>

#include "utilyze/records.h"

namespace utilyze::capture {

/// Watching spends a credit that time earns, and that waiting for the GPU earns much faster: a host
/// that is ahead of the GPU can be slowed for nothing. Not thread-safe.
class WatchBudget {
 public:
  /// Time in which recording rests earns nothing.
  void resume(Time now) {
    last_ = now;
    is_due_ = credit_ns_ > 0;
  }
  void refill() { credit_ns_ = std::max(credit_ns_, kTurnNs); }
  void add_wait(std::uint64_t ns) { earn(kShareOfWaits * static_cast<double>(ns)); }
  /// A launch whose operator is not known yet. Others like it usually follow.
  void add_new_site(std::uint64_t launch) { learns_until_ = launch + kLaunchesAfterNewSite; }

  /// `calls` were watched since the last time. `launch` counts all launches so far.
  bool should_watch(Time now, std::uint64_t calls, std::uint64_t launch) {
    // A server's pause would be paid for by its next request, so a sudden one earns little.
    interval_ns_ = std::min(now - std::min(last_, now), 2 * interval_ns_ + kUsualIntervalNs);
    earn(kShareOfTime * static_cast<double>(interval_ns_));
    last_ = now;
    credit_ns_ = std::max(credit_ns_ - kCallNs * static_cast<double>(calls), -kOverdraftNs);
    is_due_ = credit_ns_ >= kTurnNs || (is_due_ && credit_ns_ > 0);
    return is_due_ || (launch < learns_until_ && credit_ns_ > kTurnNs / 10 - kOverdraftNs);
  }

 private:
  static constexpr double kCallNs = 1500;
  static constexpr double kShareOfTime = 0.01;
  static constexpr double kShareOfWaits = 0.15;
  /// A turn is long enough to see which sizes change from step to step.
  static constexpr double kTurnNs = 50e6;
  static constexpr double kOverdraftNs = 200e6;
  static constexpr std::uint64_t kUsualIntervalNs = 2'000'000;
  static constexpr std::uint64_t kLaunchesAfterNewSite = 512;

  void earn(double ns) { credit_ns_ = std::min(credit_ns_ + ns, 2 * kTurnNs); }

  double credit_ns_ = kTurnNs;
  Time last_ = 0;
  std::uint64_t interval_ns_ = 0;
  bool is_due_ = true;
  std::uint64_t learns_until_ = 0;
};

}  // namespace utilyze::capture
