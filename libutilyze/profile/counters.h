// What is known of the counters of a kernel, a range or a device.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"
#include "trace/metrics.h"

namespace utilyze {

/// From the surest to the least sure.
enum class Source : std::uint8_t { kExact, kSampled, kBound };

constexpr auto enum_names(Source /*tag*/) {
  return std::to_array<std::string_view>({"exact", "sampled", "bound"});
}

struct Value {
  double pct = 0;
  Source source = Source::kBound;
  std::optional<double> error{};  ///< Half the width of a 95% interval, in points; sampled only.
};

/// The time for which each source is the one behind a figure.
struct SourceMix {
  std::array<double, enum_names(Source{}).size()> ns{};

  void add(Source source, double its_ns) { ns.at(static_cast<std::size_t>(source)) += its_ns; }
  void add(const SourceMix& more);
  /// The figure counts as measured only if nearly all of its time is.
  [[nodiscard]] Source main() const;
};

using MeansByKey = std::map<std::string, Mean, std::less<>>;

void add_means(MeansByKey& sums, const MeansByKey& more);

/// What CounterSums come to.
class Counters {
 public:
  static constexpr double kWarpSize = 32;

  /// Empty if the metric is unknown.
  [[nodiscard]] std::optional<Value> operator[](std::string_view key) const;
  /// A unit counter that is set under CUPTI's name gets its own key too.
  void set(std::string_view key, const std::optional<Value>& value);

  /// Speed of light: the use of the busiest unit. Unknown if any unit's is, as the others alone
  /// could make a busy kernel look idle.
  [[nodiscard]] std::optional<Value> sol(SolUnit unit) const;
  [[nodiscard]] std::optional<Value> compute_sol() const { return sol(SolUnit::kCompute); }
  [[nodiscard]] std::optional<Value> memory_sol() const { return sol(SolUnit::kMemory); }

  /// The threads that an instruction was issued for, on average.
  [[nodiscard]] std::optional<double> threads_per_warp() const;

  [[nodiscard]] Counters with_means(const MeansByKey& sums) &&;

  /// Means of the user's metrics that are no percentage of time: per sample or per measured launch.
  std::map<std::string, double> means;

 private:
  std::vector<std::pair<std::string, Value>> values_;
};

}  // namespace utilyze
