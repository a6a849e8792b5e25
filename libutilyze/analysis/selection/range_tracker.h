// Replays one trace's NVTX ranges and launch calls, to tell in which ranges work was launched.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/common/time_order.h"
#include "analysis/selection/range_table.h"
#include "profile/recording.h"
#include "report/selection.h"

namespace utilyze::analysis {

/// A range that is named like a step.
struct StepRange {
  Time ns = 0;            ///< How long it is open.
  std::uint8_t name = 0;  ///< Equal for names that differ only in their numbers.
};

struct Place {
  RangeSet range_set = 0;
  std::uint32_t instance = 0;  ///< The number of the selected range that it is in, or 0.
  std::uint32_t step = 0;      ///< The same for the ranges that are named like steps.
  Stack stack{};
  StepRange step_range{};
  std::uint32_t call = 0;           ///< As in a Context.
  std::uint32_t call_instance = 0;  ///< The number of the operator's range, or 0.
};

class RangeTracker {
 public:
  /// Ranges that open outside `counted` are left out of the table's counts.
  RangeTracker(RangeTable& table, const Selection& selection, Extent counted)
      : table_(table), selection_(selection), counted_(counted) {}

  // In any order, but not before a time that was already swept.
  /// Returns the range's name in the table, if that had room.
  std::optional<std::uint32_t> add(const Range& range, bool has_launches);
  void add(const LaunchCall& call) { calls_.push(call); }

  void sweep(Time until);

  /// Of a call that was swept, not too long ago.
  [[nodiscard]] Place place_of(std::uint64_t correlation) const;

  /// The selected ranges that were swept, for the caller to take.
  TimeQueue<Extent> windows;

 private:
  struct Open {
    Time start = 0;
    Time end = 0;
    std::uint64_t thread = 0;
    std::optional<std::uint32_t> name;
    bool in_default_domain = true;
    bool is_autograd = false;  // PyTorch opened it, to run one node of the backward pass.
    bool matches = false;
    std::uint8_t step_name = 0;
    std::optional<std::uint32_t> call{};  // As RangeTable::call_of() gives it.
    std::uint32_t call_instance = 0;
    std::uint32_t instance = 0;
    std::uint32_t step = 0;

    /// Of ranges that start together, the outer comes first.
    [[nodiscard]] std::pair<Time, Time> order() const { return {start, ~end}; }
  };

  struct KnownPlace {
    Place place;
    Time valid_until = kEndOfTime;
  };

  void open(Open range);
  void keep_open(const Open& range, std::vector<Open>& of_thread);
  KnownPlace place_on(std::uint64_t thread, std::uint32_t pid, Time now);

  RangeTable& table_;
  const Selection& selection_;
  Extent counted_;
  TimeQueue<Open> ranges_;
  TimeQueue<LaunchCall> calls_;

  std::map<std::uint64_t, std::vector<Open>> open_;  // By thread. Some may have ended since.
  absl::flat_hash_map<std::uint64_t, KnownPlace> thread_places_;  // Cleared when a range opens.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> thread_pids_;
  absl::flat_hash_map<std::uint64_t, std::uint64_t> thread_matches_;
  std::uint32_t instances_ = 0;
  std::uint32_t steps_ = 0;
  std::uint32_t calls_made_ = 0;
  Time selected_until_ = 0;
  // A graph's nodes share one call, so a call may always be needed again. When both maps are full,
  // the older one is dropped.
  std::array<absl::flat_hash_map<std::uint64_t, Place>, 2> places_;
};

}  // namespace utilyze::analysis
