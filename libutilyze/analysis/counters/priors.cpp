#include "analysis/counters/priors.h"

#include <algorithm>
#include <cmath>

#include "trace/unit_counters.h"

namespace utilyze::analysis {
namespace {

constexpr double kMinSpread = 0.01;
constexpr double kMinError = 0.4;
/// Of the reach: how far half-precision arithmetic, which counts as tensor work, is beyond the
/// prior.
constexpr double kErrorOfHalves = 0.018;
/// Refreshes keep DRAM below its peak. A pool held only to 100 takes its neighbours' traffic.
constexpr double kMaxPooledDram = 95;

// Launches with sizes stand for a cell from this share of its time on. The tensor cores work a
// little longer than their FLOPs need, and the clock is known only roughly.
constexpr double kMinSizedShare = 0.25;
constexpr double kCyclesOverLeast = 1.03;
constexpr double kSizedSpread = 0.06;

/// What goes into a systematic error, each in points for one unit.
struct ErrorRates {
  double value;
  double mixed_value;  ///< Mixed: as far as the kernel shares its samples with others.
  double mixed_reach;  ///< Reach: the most that the value could be.
  double edge_us;      ///< Of the value: how much of the kernel's time its edges blur.
  double spill_us;     ///< Of the reach: how much of its neighbours' time may be taken for its own.
  double overlapped_value;
  double overlapped_rest;  ///< Of the reach above the value: another kernel can hide all that.
  double crowded_reach;    ///< How competing kernels divide the device is only modelled.
};

ErrorRates error_rates_of(std::string_view key) {
  if (key == metric::kSmActive) {
    return {0.01, 0, 0.01, 0.7, 4, 0.15, 0.9, 0};
  }
  if (key == metric::kWarpsActive) {
    return {0.025, 0, 0.01, 0.5, 13, 0.15, 0.2, 0.15};
  }
  if (key == metric::kTensorActive) {
    // The SM clock dips under such work, so it counts for less of a mixed sample.
    return {0.01, 0.05, 0.006, 0.5, 2, 0.2, 0.05, 0};
  }
  if (key == metric::kIssueActive) {
    return {0.015, 0, 0, 0.6, 10, 0.3, 0.02, 0.18};
  }
  return {0.005, 0, 0.007, 2, 9, 0.2, 0.05, 0.15};
}

/// The share of a duration that is left after a fixed start-up time.
double after_ramp(double duration_us, double ramp_us) {
  return duration_us / (duration_us + ramp_us);
}

bool has_sizes(const Cell& cell) { return cell.sized_ns >= kMinSizedShare * cell.total_ns; }

/// About 40% of the SMs suffice to saturate DRAM.
double dram_reach(const Subject& subject) {
  return std::min(2.5 * subject.geometry.sm_pct.value_or(100) + 2, 100.0);
}

/// A unit that the program hardly uses is unlikely to be busy in any one kernel, and cannot spill
/// much into it.
double unit_reach(const Subject& subject, double level) {
  return std::min(dram_reach(subject), 5 * level + 10);
}

Prior tensor_prior(const Subject& subject, double sm, double duration_us) {
  if (subject.lacks_matrix_instructions) {
    // Half-precision arithmetic counts for up to five points.
    return {subject.has_halves ? 0.02 * sm : 0, (subject.has_halves ? 0.025 : 0.02) * sm, sm, true};
  }
  const double typical = 0.35 * sm * after_ramp(duration_us, 10);
  return subject.geometry.may_use_tensor_cores ? Prior{typical, typical, sm}
                                               : Prior{0, 0.04 * sm, sm};
}

// Many waves of light blocks keep every SM busy but for the launch's edges. Heavy blocks take
// longer to start, and end unevenly.
Prior sm_prior(const Geometry& geometry, double duration_us) {
  const double sm = geometry.sm_pct.value_or(100);
  const double running = after_ramp(duration_us, 1.2);
  if (!geometry.sm_pct) {
    return {0.97 * sm * running, 35, sm};
  }
  if (geometry.may_use_tensor_cores) {
    const double ramp_us = std::clamp(0.2 * duration_us, 1.2, 3.5);
    return {0.97 * sm * after_ramp(duration_us, ramp_us), sm * (0.055 + 0.15 * (1 - running)), sm};
  }
  return geometry.waves >= 2 ? Prior{sm * running, sm * (0.02 + 0.1 * (1 - running)), sm}
                             : Prior{0.97 * sm * running, 0.08 * sm, sm};
}

Prior kernel_prior(std::string_view key, const Subject& subject, double duration_us) {
  const Geometry& geometry = subject.geometry;
  const double sm = geometry.sm_pct.value_or(100);
  const double running = 0.97 * after_ramp(duration_us, 1.2);
  if (key == metric::kSmActive) {
    return sm_prior(geometry, duration_us);
  }
  if (key == metric::kWarpsActive) {
    const double warps = geometry.warps_pct.value_or(sm);
    return {0.8 * warps * running, (geometry.warps_pct ? 0.15 : 0.4) * warps, warps};
  }
  if (key == metric::kTensorActive) {
    return tensor_prior(subject, sm, duration_us);
  }
  return {0.25 * sm * running, 0.2 * sm * running, sm};
}

}  // namespace

double mean_duration_us(const Cell& cell) {
  return cell.total_ns / static_cast<double>(cell.launches) / 1000;
}

double mixed_share(const Cell& cell, double sample_ns) {
  return 1 - after_ramp(mean_duration_us(cell), sample_ns / 1000);
}

double crowding_of(const Cell& cell) {
  return cell.sampled_ns > 0 ? cell.crowded_ns / cell.sampled_ns : 0;
}

Prior prior_of(std::string_view key, const Subject& subject, const Cell& cell, double level) {
  Prior prior{30, 35, 100};  // For a user's metric, of which nothing is known.
  if (key == metric::kDramActive) {
    // What a short kernel reads and writes is often still in L2.
    const double us = mean_duration_us(cell);
    prior = {0.5 * dram_reach(subject) * after_ramp(us, 12),
             0.35 * dram_reach(subject) * after_ramp(us, 4),
             subject.is_pooled ? kMaxPooledDram : 100};
  } else if (metric::find_unit_counter(key) != nullptr) {
    const double reach = unit_reach(subject, level) * after_ramp(mean_duration_us(cell), 4);
    prior = {std::min(level, 0.3 * reach), 0.3 * reach, 100};
  } else if (metric::find(key) != nullptr && subject.is_kernel) {
    prior = kernel_prior(key, subject, mean_duration_us(cell));
  } else if (metric::find(key) != nullptr) {
    // The driver performs some copies and memsets with kernels of its own.
    const double most = key == metric::kTensorActive ? 0 : subject.geometry.sm_pct.value_or(100);
    prior = {0.3 * most, 0.4 * most, most};
  }
  prior.spread += kMinSpread;
  return prior;
}

Prior with_sizes(const Prior& prior, const Cell& cell, double clock) {
  if (!has_sizes(cell)) {
    return prior;
  }
  const auto pct = [&](double ns) {
    return std::min(100 * kCyclesOverLeast * ns / cell.sized_ns / clock, prior.most);
  };
  const double least = pct(cell.tensor.least_ns);
  const double padding = pct(cell.tensor.padded_ns) - least;
  const double spread = kSizedSpread * least + padding / 2 + kMinError;
  return spread < prior.spread ? Prior{least + padding / 3, spread, prior.most} : prior;
}

double systematic_error(std::string_view key, const Subject& subject, const Cell& cell,
                        double value, double level, double sample_ns) {
  const ErrorRates rates = error_rates_of(key);
  const double duration_us = mean_duration_us(cell);
  const double mixed = mixed_share(cell, sample_ns);
  const double overlap = cell.sampled_ns > 0 ? cell.overlapped_ns / cell.sampled_ns : 0;
  double reach = dram_reach(subject);
  if (metric::find_unit_counter(key) != nullptr) {
    reach = std::max(unit_reach(subject, level), value);
  } else if (key != metric::kDramActive && metric::find(key) != nullptr) {
    reach = prior_of(key, subject, cell, level).most;
  }
  const double of_halves =
      key == metric::kTensorActive && subject.has_halves && subject.lacks_matrix_instructions
          ? kErrorOfHalves * reach * mixed
          : 0;
  return kMinError + of_halves +
         value * (rates.value + rates.mixed_value * mixed + rates.edge_us / (duration_us + 6) +
                  rates.overlapped_value * overlap) +
         reach * (rates.mixed_reach * mixed + rates.spill_us / (duration_us + 300) +
                  rates.crowded_reach * crowding_of(cell)) +
         std::max(reach - value, 0.0) * rates.overlapped_rest * std::min(2 * overlap, 1.0);
}

double many_sizes_error(std::string_view key, const Cell& cell, double value, double most) {
  constexpr double kShareOfRoom = 0.26;
  return is_bounded(key) || (key == metric::kTensorActive && !has_sizes(cell))
             ? kShareOfRoom * std::sqrt(std::max(value * (most - value), 0.0))
             : 0;
}

// Only a metric whose priors are good gains by leaning on them.
PoolDoubts pool_doubts_of(std::string_view key) {
  if (key == metric::kSmActive) {
    return {12, 0.12, 0};
  }
  if (key == metric::kIssueActive) {
    return {0, 0.12, 0};
  }
  // Sizes decide what stays in L2.
  return key == metric::kDramActive ? PoolDoubts{3, 0, 0.15} : PoolDoubts{};
}

double throttling_error(std::string_view key, double value, double throttling) {
  return key == metric::kDramActive ? throttling * value * (1 - value / 100) : 0;
}

}  // namespace utilyze::analysis
