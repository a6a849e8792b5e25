// How long a number of launches, or of ranges, took.
#pragma once

#include <cstdint>

#include "profile/histogram.h"
#include "profile/merging.h"

namespace utilyze {

struct Timing {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t min_ns = 0;
  std::uint64_t max_ns = 0;
  std::uint64_t median_ns = 0;
  Histogram medians{};  ///< Those of its parts, by their counts. Empty unless it is a sum.

  void add(const Timing& more) {
    if (count == 0) {
      *this = more;
    } else if (more.count > 0) {
      medians = medians.or_just(median_ns, count);
      medians.add(more.medians.or_just(more.median_ns, more.count));
      // Where two parts weigh about the same, it lies halfway between them.
      median_ns = std::midpoint(medians.quantile(0.499), medians.quantile(0.501));
      add_members(*this, more, &Timing::count, &Timing::total_ns);
      min_ns = std::min(min_ns, more.min_ns);
      max_ns = std::max(max_ns, more.max_ns);
    }
  }
};

/// What launches would take in all if each took the mean of the middle 80% of its shape's.
struct Trimmed {
  double total_ns = 0;
  double variance = 0;  ///< Of that total, from the spread within the run.

  void add(const Trimmed& more) {
    total_ns += more.total_ns;
    variance += more.variance;
  }
};

}  // namespace utilyze
