// What the analysis of one GPU returns.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "analysis/common/durations.h"
#include "analysis/common/stack_id.h"
#include "analysis/counters/shape_counters.h"
#include "analysis/limits/assessment.h"
#include "analysis/stream/stall_log.h"
#include "profile/profile.h"

namespace utilyze::analysis {

/// A process, by the position of its trace and its own position there.
struct ProcessRef {
  std::uint32_t trace = 0;
  std::uint32_t index = 0;

  friend bool operator==(const ProcessRef&, const ProcessRef&) = default;
};

/// The launches of one kernel shape, or one kind of copy or memset, by one process.
struct SubjectResult {
  const Shape* shape = nullptr;  ///< Null for copies and memsets.
  Durations durations{};
  std::optional<Durations> charged{};  ///< Empty if no launch waited for its predecessor.
  ShapeCounters counters{};
  Assessment assessment{};
  Time first_start = std::numeric_limits<Time>::max();
  Time last_start = 0;

  [[nodiscard]] std::uint64_t charged_ns() const {
    return (charged ? *charged : durations).total();
  }
};

/// The part of a subject's work that has one context, other than 0.
struct ContextWork {
  ContextId context = 0;
  std::uint32_t subject = 0;
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  Time last_start = 0;
};

struct DeviceResult {
  DeviceRow row;
  std::vector<SubjectResult> subjects{};
  std::vector<ContextWork> in_contexts{};
  std::vector<std::pair<ProcessRef, ProcessTime>> processes{};  ///< Those that had work.
  std::vector<NoticeRow> notices{};
  std::vector<LoopRow> loops{};
  Time first_work = 0;
  Time loaded_at = 0;  ///< When a model's first steady step began; 0 for any other program.
  StackSums idle{};
  StackSums startup_idle{};
  StackSums held_at_peak{};
  DeviceStalls stalls{};
  Course course{};
};

}  // namespace utilyze::analysis
