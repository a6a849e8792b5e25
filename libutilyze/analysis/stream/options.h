// What an analysis is asked for, and what it must know of a trace beforehand.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "profile/recording.h"
#include "report/selection.h"

namespace utilyze::analysis {

struct Options {
  /// Charges unified-memory traffic to kernels, and skips the counters.
  bool memory_in_detail = false;
  std::optional<std::uint64_t> watched_address{};  ///< Whose page's history is wanted.
  Selection selection{};
  /// analyze() calls it between chunks, with the share of the kernels that it has read.
  std::function<void(double)> progress{};
  /// Lists every step of a loop, however many there are, instead of a sample of them.
  bool keep_all_steps = false;
  /// The job's first work, if that is not in the traces. A selection's times count from it.
  std::optional<Time> origin{};
};

/// What must be known of a trace before it is read.
struct TraceFacts {
  bool has_launches = false;
  // Only for a selection that cuts by time.
  Time first_work = 0;
  Time first_of_all = 0;
  /// Only for a selection of steps: from when until when each of its devices runs them.
  std::map<DeviceId, Extent> steps{};
  bool has_stalls = false;
  bool in_bursts = false;
  /// It is read as a recording from outside, which most of it is. Any kernels are passed over.
  bool is_outside = false;
  bool lacks_start = false;                      ///< Its first segment is missing.
  bool lacks_middle = false;                     ///< A later one is.
  std::optional<std::uint32_t> rank_in_group{};  ///< For a process to which no launcher gave one.

  [[nodiscard]] bool is_excerpt() const { return in_bursts || lacks_start || lacks_middle; }
};

}  // namespace utilyze::analysis
