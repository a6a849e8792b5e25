// A GPU's running totals, from which any step's share is read off.
#pragma once

namespace utilyze::analysis {

/// Running totals of a device, or their growth over an interval. Times are in nanoseconds.
struct Totals {
  double work = 0;  ///< The sum of the durations of the kernels that the loop finder saw.
  double busy = 0;
  double kernels = 0;  ///< The time with any kernel running.
  double compute = 0;  ///< The time with any but a communication kernel running.
  double idle = 0;
  double long_idle = 0;  ///< This and the next two are without the cost of tracing.
  double long_gaps = 0;
  double avoidable_short = 0;
  double tracing = 0;       ///< What recording has added, in gaps and in work.
  double tracing_idle = 0;  ///< The first of those.
  double short_gaps = 0;
  double compiling = 0;  ///< The gaps and the work of compilers and autotuners.
  double paused = 0;
  double missing = 0;  ///< The gaps that lack work which was launched.
  double sampled = 0;
  double sm_active = 0;       ///< Percent times sampled time.
  double tensor_sampled = 0;  ///< The time for which both tensor activity and the clock are known.
  double tensor_mhz = 0;      ///< Percent times MHz times that time.
  double metered = 0;
  double energy = 0;  ///< Watts times metered time.
  double flops = 0;
  double estimated_flops = 0;   ///< The part of calls whose sizes are unknown.
  double products = 0;          ///< The time of the work that multiplies matrices.
  double unknown_products = 0;  ///< The part of it that `flops` lacks.

  [[nodiscard]] double copies_only() const { return busy - kernels; }
  /// The time in which the host or the GPU was at work on kernels.
  [[nodiscard]] double active() const { return compute + idle - long_idle; }

  /// Adds `factor` times `other`.
  void add(const Totals& other, double factor = 1);
};

}  // namespace utilyze::analysis
