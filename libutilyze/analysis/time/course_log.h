// Turns a device's running totals into its course.
#pragma once

#include <optional>
#include <utility>

#include "analysis/time/totals.h"
#include "profile/course.h"

namespace utilyze::analysis {

class CourseLog {
 public:
  explicit CourseLog(std::optional<double> rated_mhz) : rated_mhz_(rated_mhz) {}

  [[nodiscard]] bool is_due(Time now) const { return last_ == 0 || now - last_ >= kPeriodNs; }

  /// In time order.
  void note(Time now, const Totals& totals) {
    Totals since = totals;
    since.add(std::exchange(totals_, totals), -1);
    const Time from = std::exchange(last_, now);
    const double recorded = since.busy + since.idle;
    if (from == 0 || recorded <= 0) {
      return;
    }
    const Time to = std::min(now, from + whole(recorded));  // Nothing is known of a pause.
    course.add(Course::kBusy, from, to, share(since.busy, recorded), recorded);
    if (since.sampled > 0) {
      course.add(Course::kSmActive, from, to, since.sm_active / since.sampled,
                 std::min(since.sampled, recorded));
    }
    if (since.tensor_sampled > 0 && rated_mhz_) {
      course.add(Course::kFlops, from, to, since.tensor_mhz / since.tensor_sampled / *rated_mhz_,
                 std::min(since.tensor_sampled, recorded));
    }
  }

  Course course;

 private:
  static constexpr Time kPeriodNs = 50'000'000;

  std::optional<double> rated_mhz_;
  Time last_ = 0;
  Totals totals_;
};

}  // namespace utilyze::analysis
