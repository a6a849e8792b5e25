// The one rule for the mean of a counter, whether over shapes, lines, GPUs or the parts of a job.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/counters.h"
#include "profile/metric_table.h"

namespace utilyze {

/// When samples say enough to give a value.
struct SampledEnough {
  double min_share = 0.9;  ///< Of the time.
  double max_error = 25;   ///< In points.
};

/// A GPU's own counters have no bound worth showing instead, so they are given with any interval.
inline constexpr SampledEnough kEnoughForAGpu{0.2, 100};

/// Copies share their figures until one is added to, so all the lines that launch a shape cost
/// little more than the shape.
class CounterSums {
 public:
  /// Each is a mean over all the time, in which what a source does not cover counts as 0.
  struct Metric {
    double exact_share = 0;
    double exact = 0;
    double sampled_share = 0;
    double sampled = 0;
    double error = 0;
    double bound_share = 0;
    double bound = 0;
  };
  static constexpr std::array kParts{&Metric::exact_share, &Metric::exact, &Metric::sampled_share,
                                     &Metric::sampled,     &Metric::error, &Metric::bound_share,
                                     &Metric::bound};

  CounterSums() = default;
  /// `metrics` are by their number in a MetricTable, as `keys` are below.
  CounterSums(std::vector<Metric> metrics, double ns);
  CounterSums(const Counters& counters, std::span<const std::string> keys, double ns);

  /// The same figures, as those of another length of time.
  [[nodiscard]] CounterSums over(double ns) const;
  /// For another table. `numbers` has the new number of each metric that it has room for.
  [[nodiscard]] CounterSums renumbered(std::span<const std::optional<std::size_t>> numbers) const;
  void add(const CounterSums& more);

  /// Exact if 99% of the time was measured; else sampled, if that is enough; else the bound, for
  /// the metrics that have one; else unknown.
  [[nodiscard]] Counters read(std::span<const std::string> keys = built_in_keys(),
                              SampledEnough enough = {}) const;
  /// What the launches' geometry alone allows.
  [[nodiscard]] std::optional<Value> bound(std::size_t number) const;

  [[nodiscard]] double ns() const { return ns_; }
  [[nodiscard]] std::span<const Metric> metrics() const {
    return metrics_ ? *metrics_ : std::span<const Metric>();
  }

 private:
  static std::span<const std::string> built_in_keys();
  [[nodiscard]] std::optional<Value> best(std::size_t number, SampledEnough enough) const;

  std::shared_ptr<std::vector<Metric>> metrics_;
  double ns_ = 0;
};

}  // namespace utilyze
