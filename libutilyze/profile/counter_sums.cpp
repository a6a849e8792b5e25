#include "profile/counter_sums.h"

#include <algorithm>

namespace utilyze {

CounterSums::CounterSums(std::vector<Metric> metrics, double ns)
    : metrics_(std::make_shared<std::vector<Metric>>(std::move(metrics))), ns_(ns) {}

// A surer value also serves as a less sure one, for a mean with parts that have nothing better.
CounterSums::CounterSums(const Counters& counters, std::span<const std::string> keys, double ns)
    : CounterSums(std::vector<Metric>(keys.size()), std::max(ns, 1.0)) {
  for (auto metric = metrics_->begin(); const std::string& key : keys) {
    if (const std::optional<Value> value = counters[key]) {
      const double exact = value->source == Source::kExact ? 1 : 0;
      const double sampled = value->source != Source::kBound ? 1 : 0;
      const double bound = is_bounded(key) || sampled == 0 ? 1 : 0;
      const double error = value->error.value_or(0);
      *metric = {exact,
                 exact * value->pct,
                 sampled,
                 sampled * value->pct,
                 sampled * error,
                 bound,
                 bound * std::min(value->pct + error, 100.0)};
    }
    ++metric;
  }
}

CounterSums CounterSums::over(double ns) const {
  CounterSums sums = *this;
  sums.ns_ = std::max(ns, 1.0);  // A kernel too short for the clock still has its bound.
  return sums;
}

CounterSums CounterSums::renumbered(std::span<const std::optional<std::size_t>> numbers) const {
  std::vector<Metric> moved;
  for (std::size_t old = 0; old < std::min(metrics().size(), numbers.size()); ++old) {
    if (const std::optional<std::size_t> number = numbers[old]) {
      moved.resize(std::max(moved.size(), *number + 1));
      moved[*number] = metrics()[old];
    }
  }
  return {std::move(moved), ns_};
}

void CounterSums::add(const CounterSums& more) {
  if (ns_ == 0) {
    *this = more;
    return;
  }
  ns_ += more.ns_;
  if (more.ns_ == 0 || metrics_ == more.metrics_) {
    return;
  }
  if (metrics_.use_count() != 1) {
    metrics_ = std::make_shared<std::vector<Metric>>(metrics().begin(), metrics().end());
  }
  const std::span<const Metric> theirs = more.metrics();
  metrics_->resize(std::max(metrics_->size(), theirs.size()));
  const double weight = more.ns_ / ns_;
  for (std::size_t number = 0; Metric& own : *metrics_) {
    const Metric other = number < theirs.size() ? theirs[number++] : Metric{};
    for (const auto part : kParts) {
      own.*part += (other.*part - own.*part) * weight;
    }
  }
}

std::optional<Value> CounterSums::bound(std::size_t number) const {
  if (number >= metrics().size() || metrics()[number].bound_share == 0) {
    return std::nullopt;
  }
  const Metric& metric = metrics()[number];
  return Value{std::min(metric.bound + 100 * (1 - metric.bound_share), 100.0), Source::kBound};
}

std::optional<Value> CounterSums::best(std::size_t number, SampledEnough enough) const {
  constexpr double kExactShare = 0.99;
  constexpr double kRounding = 1e-6;  // The order of a sum must not decide.
  const Metric& metric = metrics()[number];
  if (metric.exact_share + kRounding >= kExactShare) {
    return Value{std::min(metric.exact / metric.exact_share, 100.0), Source::kExact};
  }
  if (metric.sampled_share + kRounding >= enough.min_share) {
    // The time that was not sampled could have any value, which widens the interval.
    const double pct = std::min(metric.sampled / metric.sampled_share, 100.0);
    const double error = metric.error + (1 - metric.sampled_share) * std::max(pct, 100 - pct);
    if (error <= enough.max_error) {
      return Value{pct, Source::kSampled, error};
    }
  }
  return bound(number);
}

Counters CounterSums::read(std::span<const std::string> keys, SampledEnough enough) const {
  Counters counters;
  for (std::size_t number = 0; number < std::min(keys.size(), metrics().size()); ++number) {
    counters.set(keys[number], best(number, enough));
  }
  return counters;
}

std::span<const std::string> CounterSums::built_in_keys() {
  static const MetricTable kTable;
  return kTable.keys();
}

}  // namespace utilyze
