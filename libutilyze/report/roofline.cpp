#include "report/roofline.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze {
namespace {

/// In points. A counter below this says only that its unit is not in use.
constexpr double kMinUsePct = 0.05;
/// A kernel with less floating-point work than this works on integers, or only moves data.
constexpr double kMinArithmeticPct = 1;

/// The counters of any other limit have keys that begin with its name.
constexpr auto kLimitCounters = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"issue", metric::kAluActive},
    {"issue", metric::kFmaActive},
    {"bandwidth", metric::kDramActive},
    {"grid", metric::kSmActive},
    {"occupancy", metric::kWarpsActive},
    {"shared_memory", metric::kSharedActive},
});

template <class Predicate>
std::optional<NamedValue> busiest_counter(const Counters& counters, const Predicate& is_wanted) {
  std::optional<NamedValue> busiest;
  for (const MetricInfo& info : metric::kNamed) {
    const std::optional<Value> value = is_wanted(info.key) ? counters[info.key] : std::nullopt;
    if (value && (!busiest || value->pct > busiest->value.pct)) {
      busiest = {&info, *value};
    }
  }
  return busiest;
}

double low_end(const Value& value) { return value.pct - value.error.value_or(0); }
double high_end(const Value& value) {
  return std::max(value.pct + value.error.value_or(0), kMinUsePct);
}

}  // namespace

std::optional<NamedValue> counter_behind(std::optional<Bottleneck> limit,
                                         const Counters& counters) {
  if (!limit) {
    return std::nullopt;
  }
  const std::string_view name = name_of(*limit);
  const std::string_view singular = name.substr(0, name.size() - (name.ends_with('s') ? 1 : 0));
  return busiest_counter(counters, [&](std::string_view key) {
    return key.starts_with(singular) ||
           std::ranges::find(kLimitCounters, std::pair(name, key)) != kLimitCounters.end();
  });
}

std::optional<double> Roofline::least_intensity() const {
  const double low = low_end(compute.value);
  return low >= kMinUsePct ? std::optional(low / high_end(dram)) : std::nullopt;
}

std::optional<double> Roofline::most_intensity() const {
  const double low = low_end(dram);
  return low >= kMinUsePct ? std::optional(high_end(compute.value) / low) : std::nullopt;
}

std::optional<double> Roofline::intensity() const {
  return least_intensity() && most_intensity() ? std::optional(compute.value.pct / dram.pct)
                                               : std::nullopt;
}

std::optional<Roofline> roofline_of(const Counters& counters) {
  const auto is_arithmetic = [](std::string_view key) {
    return key == metric::kTensorActive || key == metric::kFmaActive || key == metric::kFp64Active;
  };
  std::optional<NamedValue> compute = busiest_counter(counters, is_arithmetic);
  if (!compute || compute->value.pct < kMinArithmeticPct || !counters[metric::kFmaActive]) {
    const std::optional<NamedValue> issue =
        busiest_counter(counters, [](std::string_view key) { return key == metric::kIssueActive; });
    // Idle tensor cores alone say nothing of the other units.
    if (!compute || compute->value.pct < (issue ? issue->value.pct : kMinArithmeticPct)) {
      compute = issue;
    }
  }
  const std::optional<Value> dram = counters[metric::kDramActive];
  if (!compute || !dram) {
    return std::nullopt;
  }
  const Roofline roofline{*compute, *dram};
  return roofline.least_intensity() || roofline.most_intensity() ? std::optional(roofline)
                                                                 : std::nullopt;
}

}  // namespace utilyze
