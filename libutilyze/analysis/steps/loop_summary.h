// A loop's steps in, its row of the report out.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/steps/loop.h"

namespace utilyze::analysis {

struct LoopContext {
  Moment end;  ///< When the process's last work on the device ended.
  std::optional<double> rated_mhz{};
  bool counters_are_own = true;  ///< No other process's work is in the samples.
  bool all_work_counts = true;   ///< No selection leaves work within a step out.
  std::optional<std::pair<std::uint64_t, std::uint64_t>>
      steps{};               ///< Selected ones of the main loop.
  bool may_warm_up = true;   ///< The recording may hold the program's first steps.
  double tracing_error = 0;  ///< As TracingCost has it.
  std::optional<double> rated_flops_per_ns{};
  bool is_alone = true;  ///< No other process has work on the device.
};

struct LoopSummary {
  LoopRow row;
  Loop loop;
  Time steady_from = 0;
  Totals before{};   ///< The device's, at that time.
  Totals typical{};  ///< The mean of the steps that take about as long as the median.
  std::vector<Interval> slow{};
  double warm_up_excess = 0;  ///< The kernels' time that the warm-up has beyond typical steps.
};

/// Loops that have no step to time are left out.
std::vector<LoopSummary> summarise(const std::vector<Loop>& found, const LoopContext& context);

}  // namespace utilyze::analysis
