// What the analysis of one GPU finds of each kernel shape and each kind of copy.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "analysis/common/durations.h"
#include "analysis/counters/shape_counters.h"
#include "analysis/limits/assessment.h"
#include "analysis/time/time_ledger.h"

namespace utilyze::analysis {

/// The launches of one kernel shape, or one kind of copy or memset, by one process.
struct SubjectResult {
  const Shape* shape = nullptr;  ///< Null for copies and memsets.
  CopyKind copy_kind = CopyKind::kUnknown;
  WorkRole role{};
  KernelOrigin origin = KernelOrigin::kLibrary;
  Time first_start = std::numeric_limits<Time>::max();
  Durations durations{};
  Durations startup{};                 ///< Those of them that are start-up's.
  std::optional<Durations> charged{};  ///< Empty if no launch waited for its predecessor.
  ShapeCounters counters{};
  Assessment assessment{};

  [[nodiscard]] std::uint64_t charged_ns() const {
    return (charged ? *charged : durations).total();
  }
  [[nodiscard]] double steady_share() const {
    return 1 - share(startup.total(), durations.total()) / 100;
  }
};

/// The part of a subject's work that has one site.
struct ContextWork {
  ContextId context = 0;
  std::uint32_t subject = 0;
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t startup_ns = 0;
};

}  // namespace utilyze::analysis
