#include "analysis/limits/headroom.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "trace/metrics.h"

namespace utilyze::analysis {
namespace {

/// Below this share of the kernels' time, copies and memsets do not distort the SMs' activity.
constexpr double kNegligible = 0.01;

double at_most_one(double part, double whole) { return part < whole ? part / whole : 1; }

std::uint64_t whole_ns(double value, std::uint64_t most) { return std::min(whole(value), most); }

/// The SM activity of some work over `alone_ns`. If that is unknown, it is taken as half the SMs.
double sm_time(const CounterSums& work, std::uint64_t alone_ns) {
  return work.read()[metric::kSmActive].value_or(Value{50}).pct / 100 *
         static_cast<double>(alone_ns);
}

}  // namespace

void Headroom::add_kernel(const ShapeCounters& shape_counters, const Assessment& assessment,
                          double total_ns, double steady) {
  const CounterSums sums = shape_counters.sums(total_ns);
  kernels_.add(sums);
  const std::size_t sm = built_in_number(metric::kSmActive);
  const CounterSums::Metric active =
      sm < sums.metrics().size() ? sums.metrics()[sm] : CounterSums::Metric{};
  startup_share_.add(1 - steady,
                     total_ns * (active.sampled_share > 0 ? active.sampled : active.bound));
  savings_.add(assessment.savings);
  min_ns_ += steady * assessment.least_ns;
  resident_ns_ +=
      assessment.bottleneck == Bottleneck::kOccupancy ? total_ns - assessment.savings.occupancy : 0;
  sources_.add(assessment.source, steady * total_ns);
}

void Headroom::add_transfer(CopyKind kind, const ShapeCounters& shape_counters, double total_ns,
                            double steady) {
  transfers_.add(shape_counters.sums(total_ns));
  transfer_ns_[kind] += steady * total_ns;
  transfers_on_sms_ns_ += shape_counters.geometry.demand > 0 ? total_ns : 0;
}

void Headroom::finish(DeviceRow& device, bool all_ours) const {
  device.ceiling = ceiling(device);
  TimeSplit& time = device.time;
  const std::optional<Value> of_device = device.counters[metric::kSmActive];
  const std::optional<Value> of_kernels = kernels_.read()[metric::kSmActive];
  const bool only_compute =
      time.communication_ns == 0 && transfers_on_sms_ns_ <= kNegligible * kernels_.ns();
  // Kernels that overlap share SMs, so the sum of their own activities would count those twice.
  const bool overlapping = kernels_.ns() > (1 + kNegligible) * static_cast<double>(time.kernels_ns);
  const double weight = std::max(static_cast<double>(time.kernels_ns), 1.0);
  if (of_device && of_device->source == Source::kSampled && all_ours &&
      (only_compute || overlapping)) {
    const double of_others = only_compute ? 0
                                          : sm_time(transfers_, time.copies_only_ns) +
                                                sm_time(communication_, time.communication_only_ns);
    time.source.add(Source::kSampled, weight);
    time.sms_at_work_ns = whole_ns(
        of_device->pct / 100 * static_cast<double>(device.span_ns) - of_others, time.kernels_ns);
  } else if (of_kernels) {
    time.source.add(of_kernels->source, weight);
    time.sms_at_work_ns = whole_ns(of_kernels->pct / 100 * kernels_.ns(), time.kernels_ns);
  } else if (time.kernels_ns == 0) {
    time.sms_at_work_ns = 0;
  }
  time.startup.sms_at_work_ns = whole(startup_share_.value().value_or(0) *
                                      static_cast<double>(time.sms_at_work_ns.value_or(0)));
}

// Each direction has its own copy engine, so only the busiest direction limits the ceiling.
std::optional<Ceiling> Headroom::ceiling(const DeviceRow& device) const {
  double least = std::min(min_ns_, static_cast<double>(device.time.kernels_ns));
  for (const auto& [kind, total_ns] : transfer_ns_) {
    least = std::max(least, total_ns);
  }
  const Ceiling ceiling{whole_ns(least, device.busy_ns), sources_};
  return ceiling.least_ns == 0 || device.time.kernels_ns == 0 ? std::nullopt
                                                              : std::optional(ceiling);
}

PotentialSavings Headroom::winnable(const PotentialSavings& savings, const TimeSplit& time) const {
  const auto running = static_cast<double>(time.kernels_ns);
  const double alone = at_most_one(running, kernels_.ns());
  const double empty = running - static_cast<double>(time.sms_at_work_ns.value_or(0));
  const double room = std::max(running - resident_ns_, 0.0);
  PotentialSavings won;
  won.add(savings, alone);
  won.grid = savings.grid * std::min(alone, at_most_one(empty, savings_.grid));
  won.occupancy = savings.occupancy * std::min(alone, at_most_one(room, savings_.occupancy));
  return won;
}

}  // namespace utilyze::analysis
