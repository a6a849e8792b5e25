#include "capture/clocks/usage_watch.h"

#include <algorithm>
#include <numeric>

#include "trace/metrics.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kReadingsCompared = 3;
constexpr double kMarkedPoints = 15;
constexpr Time kStaleNs = 3'000'000'000;

}  // namespace

void UsageWatch::add(const Usage& usage) {
  const std::scoped_lock lock(mutex_);
  read_at_ = usage.end;
  for (const MetricValue& metric : usage.metrics) {
    auto& [latest, usual] = figures_[{std::string(metric.key), usage.device}];
    latest.push_back(metric.value);
    if (latest.size() > kReadingsCompared) {
      latest.pop_front();
    }
    if (!usual && latest.size() == kReadingsCompared) {
      usual = std::accumulate(latest.begin(), latest.end(), 0.0) / kReadingsCompared;
    }
  }
}

void UsageWatch::take_as_usual() {
  const std::scoped_lock lock(mutex_);
  for (auto& [name, figure] : figures_) {
    figure.usual = figure.latest.back();
  }
}

bool UsageWatch::has_changed() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(figures_, [](const auto& entry) {
    const auto& [latest, usual] = entry.second;
    const auto [least, most] = std::ranges::minmax(latest);
    return usual && latest.size() == kReadingsCompared &&
           std::max(least - *usual, *usual - most) >= kMarkedPoints;
  });
}

std::optional<double> UsageWatch::busy_pct(Time now) const {
  const std::scoped_lock lock(mutex_);
  std::optional<double> most;
  for (const auto& [name, figure] : figures_) {
    if (name.first == metric::kBusy && now < read_at_ + kStaleNs) {
      most = std::max(most.value_or(0), figure.latest.back());
    }
  }
  return most;
}

}  // namespace utilyze::capture
