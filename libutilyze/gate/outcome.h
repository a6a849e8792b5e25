// What the gate finds, ready for any renderer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gate/run.h"
#include "gate/verdict.h"

namespace utilyze::gate {

enum class Unit : std::uint8_t { kNanoseconds, kBytes, kCount, kPercent };

constexpr auto enum_names(Unit /*tag*/) {
  return std::to_array<std::string_view>({"ns", "bytes", "count", "pct"});
}

/// Values are medians over each side's runs.
struct Change {
  std::string id;
  std::string label;
  Unit unit = Unit::kNanoseconds;
  std::optional<double> base{};
  std::optional<double> next{};
  std::optional<Verdict> verdict{};    ///< Empty for what is only shown.
  std::optional<double> change_pct{};  ///< As it was judged, so mostly without outliers.
  std::optional<double> noise_pct{};
  std::string explanation{};
};

inline double difference(const Change& change) {
  return change.next.value_or(0) - change.base.value_or(0);
}

struct CounterChange {
  std::optional<Value> base;
  std::optional<Value> next;
  bool changed = false;  ///< By more than their intervals.
};

/// By the metric's key. Empty if nothing was compared.
using CounterChanges = std::map<std::string_view, CounterChange>;

enum class Presence : std::uint8_t { kBoth, kAppeared, kVanished };

constexpr auto enum_names(Presence /*tag*/) {
  return std::to_array<std::string_view>({"both", "appeared", "vanished"});
}

/// Its id is the name, and its label the short name.
struct KernelChange : Change {
  std::string key{};        ///< Its key in the runs.
  std::string base_name{};  ///< Empty unless it was renamed.
  Presence presence = Presence::kBoth;
  double base_count = 0;
  double next_count = 0;
  double share_pct = 0;  ///< Of the kernels' time, on the side where it is larger.
  bool below_floor = false;
  bool only_starts_up = false;
  double size_loss_ns = 0;  ///< What one of its sizes lost, if only that makes it slower.
  CounterChanges counters{};
};

enum class Check : std::uint8_t { kPass, kFail, kUnknown };

constexpr auto enum_names(Check /*tag*/) {
  return std::to_array<std::string_view>({"pass", "fail", "unknown"});
}

struct LimitResult {
  std::string kernel;  ///< Its short name; empty for the whole run.
  std::string key;
  double limit = 0;
  std::optional<double> value;
  std::string shown;  ///< The value with its source's mark, or why it is unknown.
  Check check = Check::kUnknown;
};

enum class ExitStatus : std::uint8_t { kFine = 0, kRegression = 1, kNotComparable = 3 };

struct Outcome {
  std::size_t base_runs = 0;  ///< 0 if there is only a budget to check against.
  std::size_t next_runs = 0;
  std::string selection;
  std::vector<std::string> obstacles;  ///< Why the runs cannot be judged.
  bool judged = false;                 ///< There were none, or they were overridden.
  bool is_strict = false;              ///< What is inconclusive does not pass.
  std::optional<Verdict> verdict;
  std::vector<Change> totals;
  std::string headline;  ///< The id of the total that says how long the whole takes, if one does.
  CounterChanges counters{};
  std::vector<KernelChange> kernels;  ///< Regressions first, then by the size of the change.
  // These only explain, so they have no verdicts. The largest change comes first.
  std::vector<Change> layers;
  std::vector<Change> operators;
  std::vector<LimitResult> limits;
  std::vector<std::string> notes;

  [[nodiscard]] const Change* whole() const {
    const auto found = std::ranges::find(totals, headline, &Change::id);
    return found == totals.end() ? nullptr : &*found;
  }
  [[nodiscard]] bool has(Check check) const {
    return std::ranges::find(limits, check, &LimitResult::check) != limits.end();
  }
  [[nodiscard]] ExitStatus exit_status() const {
    if (verdict == Verdict::kSlower || has(Check::kFail)) {
      return ExitStatus::kRegression;
    }
    const bool is_open = has(Check::kUnknown) || (is_strict && verdict == Verdict::kInconclusive);
    return judged && !is_open ? ExitStatus::kFine : ExitStatus::kNotComparable;
  }
};

}  // namespace utilyze::gate
