#include "analysis/outside/gpu_timeline.h"

#include <algorithm>
#include <cmath>

namespace utilyze::analysis {
namespace {

constexpr float kNearlyAll = 0.98F;
constexpr std::size_t kChoppyNeighbours = 2;
/// In points, for rounding and the windows' edges.
constexpr double kError = 0.1;

bool is_mixed(const GpuReading& reading) {
  return reading.idle < kNearlyAll && reading.idle > 1 - kNearlyAll;
}

}  // namespace

std::optional<GpuReading> GpuReading::of(Time start, Time end, std::span<const MetricValue> metrics,
                                         std::string_view busy_key) {
  const auto pct_of = [&](std::string_view key) {
    const auto found = std::ranges::find(metrics, key, &MetricValue::key);
    return found != metrics.end() && std::isfinite(found->value)
               ? static_cast<float>(std::clamp(found->value, 0.0, 100.0))
               : -1;
  };
  GpuReading reading{start, end, 1 - pct_of(busy_key) / 100};
  std::ranges::transform(metric::kBuiltIn, reading.pct.begin(), pct_of, &MetricInfo::key);
  return reading.idle <= 1 ? std::optional(reading) : std::nullopt;
}

void GpuTimeline::Sums::add(const Sums& more, double factor) {
  for (const auto part : {&Sums::known, &Sums::idle, &Sums::empty, &Sums::choppy, &Sums::sm_known,
                          &Sums::sm_active}) {
    this->*part += factor * more.*part;
  }
}

GpuTimeline::GpuTimeline(std::vector<GpuReading> readings, std::span<const Extent> windows) {
  std::ranges::stable_sort(readings, {}, &GpuReading::start);
  for (GpuReading reading : readings) {
    reading.start = std::max(reading.start, readings_.empty() ? 0 : readings_.back().end);
    const auto window = std::ranges::upper_bound(windows, reading.start, {}, &Extent::end);
    if (window != windows.end()) {
      reading.start = std::max(reading.start, window->start);
      reading.end = std::min(reading.end, window->end);
    }
    if (window != windows.end() && reading.start < reading.end) {
      readings_.push_back(reading);
    }
  }
  static_assert(metric::kBuiltIn.front().key == metric::kSmActive);
  for (std::size_t at = 0; const GpuReading& reading : readings_) {
    const std::size_t first = at - std::min(at, kChoppyNeighbours);
    const auto around = std::span(readings_)
                            .first(std::min(++at + kChoppyNeighbours, readings_.size()))
                            .subspan(first);
    const double sm = reading.pct.front();
    const Sums each_ns{1,
                       reading.idle,
                       reading.idle >= kNearlyAll ? reading.idle : 0.0,
                       std::ranges::all_of(around, is_mixed) ? reading.idle : 0.0,
                       sm < 0 ? 0.0 : 1.0,
                       std::max(sm, 0.0)};
    Sums sums = before_.back();
    sums.add(each_ns, static_cast<double>(reading.end - reading.start));
    before_.push_back(sums);
  }
}

GpuTimeline::Sums GpuTimeline::until(Time time) const {
  const auto reading = std::ranges::upper_bound(readings_, time, {}, &GpuReading::end);
  const auto before = before_.begin() + (reading - readings_.begin());
  Sums sums = *before;
  if (reading != readings_.end() && time > reading->start) {
    const double part = share(time - reading->start, reading->end - reading->start) / 100;
    sums.add(*std::next(before), part);
    sums.add(*before, -part);
  }
  return sums;
}

GpuTimeline::Sums GpuTimeline::between(Time start, Time end) const {
  Sums sums = until(end);
  sums.add(until(start), -1);
  return sums;
}

Counters GpuTimeline::counters() const {
  Counters counters;
  for (std::size_t number = 0; const MetricInfo& info : metric::kBuiltIn) {
    Mean mean;
    for (const GpuReading& reading : readings_) {
      const double pct = reading.pct.at(number);
      mean.add(pct, pct < 0 ? 0 : static_cast<double>(reading.end - reading.start));
    }
    ++number;
    if (const std::optional<double> pct = mean.value(); pct && mean.weight > total().known / 2) {
      counters.set(info.key, Value{*pct, Source::kSampled, kError});
    }
  }
  return counters;
}

}  // namespace utilyze::analysis
