// The SM clock can dip while the tensor cores work, by up to a fifth. A sample's SM counters are
// shares of its cycles, so a matrix product then counts for less than its time, and its neighbours
// for more. Take the clock to be 1 - dip × tensor activity: once each sample and each kernel's
// value is multiplied by its own clock, the equations hold again.
#pragma once

#include "analysis/counters/layout.h"

namespace utilyze::analysis {

struct ClockDip {
  /// 0 for a metric that does not count the SMs' cycles.
  [[nodiscard]] double of_metric(std::size_t metric) const {
    if (metric == built_in_number(metric::kWarpsActive) ||
        metric == built_in_number(metric::kIssueActive)) {
      return of_rates;
    }
    return metric == built_in_number(metric::kSmActive) || metric == kTensorNumber ? of_activity
                                                                                   : 0;
  }

  double of_rates = 0;     ///< For warps and issue: the one with which the samples fit best.
  double of_activity = 0;  ///< For SM and tensor activity, which follow the clock alone.
};

/// Both are 0 unless the fit is clearly better, and also if the samples are too few, or some lack
/// the tensor counter. `throttling` is as in Clocking.
ClockDip find_clock_dip(const SampleMixer& mixer, const Layout& layout, double throttling);

}  // namespace utilyze::analysis
