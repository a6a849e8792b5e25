// The recurrences that look like loops: most of their intervals hold about the same number of
// launches.
#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "analysis/steps/kernel_history.h"
#include "profile/contexts.h"
#include "profile/steps.h"

namespace utilyze::analysis {

struct Candidate {
  const Recurrence* recurrence = nullptr;
  StepSource source = StepSource::kKernels;
  // What marks its passes, if kernels or stacks are the source.
  const KernelHistory* kernel = nullptr;
  StackId stack = 0;
  double launches = 0;          ///< The median of an interval.
  double whole_count = 0;       ///< Intervals that are not interrupted.
  double regular_count = 0;     ///< Intervals with about that many.
  double covered_launches = 0;  ///< In those intervals, as are the next two.
  double covered_work = 0;
  double covered_time = 0;  ///< As Totals::active() counts it.
  /// The launches of each kind that nearly all of those intervals have.
  std::array<double, KernelMix::kParts> body{};
  double alike_share = 0;  ///< The share of all intervals that launch the very same kernels.
  double alike_products_share = 0;  ///< The share that have about as many matrix products.

  [[nodiscard]] double operator[](KernelMix::Part part) const {
    return body[static_cast<std::size_t>(part)];
  }
  [[nodiscard]] bool has(KernelMix::Part part) const { return (*this)[part] > 0; }
  [[nodiscard]] double marks() const { return static_cast<double>(recurrence->marks()); }
  [[nodiscard]] double interruptions() const { return std::round(marks() - 1 - whole_count); }
  [[nodiscard]] bool is_regular(const Interval& interval) const;
  /// Whether the number of launches is the same in most intervals.
  [[nodiscard]] bool is_regular() const;
  [[nodiscard]] double first() const { return static_cast<double>(recurrence->first().launch); }
  [[nodiscard]] double end() const { return static_cast<double>(recurrence->last_launch()); }

  // Of its whole intervals; 0 without any.
  [[nodiscard]] double mean_work() const;
  [[nodiscard]] double usual_ns() const;
  [[nodiscard]] double share_with(KernelMix::Part part) const;
};

/// Its body and the shares of alike intervals are left out.
Candidate candidate_of(const Recurrence& recurrence, StepSource source,
                       const KernelHistory* kernel = nullptr);
Candidate with_body(Candidate loop);

/// Set-up repeats too: it fills one tensor after another, and times one algorithm after another.
/// `all_work` is that of the process.
bool only_sets_up(const Candidate& loop, double all_work);

/// Whether two candidates are the same loop, marked by different kernels.
bool is_same_loop(const Candidate& one, const Candidate& other);

/// Of candidates for one loop, the one that marks each step once and comes first within it.
Candidate best_marker(std::span<const Candidate> same_loop);

/// One candidate for each regular loop that holds a real share of the launches or the work, the
/// longest iteration first. `end` is the process's last moment.
std::vector<Candidate> regular_loops(std::span<const KernelHistory> kernels, const Moment& end);

}  // namespace utilyze::analysis
