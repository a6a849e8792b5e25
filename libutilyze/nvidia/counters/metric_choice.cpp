#include "nvidia/counters/metric_choice.h"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>

#include "base/error_codes.h"
#include "nvidia/counters/atomics.h"
#include "nvidia/counters/metric_forms.h"
#include "nvidia/device.h"
#include "nvidia/library_search.h"
#include "trace/unit_counters.h"

namespace utilyze::nvidia {
namespace {

/// `exact` measures three launches of a shape unless it is told otherwise.
constexpr std::size_t kMaxExactSets = 3;

std::string full_name(std::string_view name) {
  const bool has_suffix = name.find('.', name.find("__") + 1) != std::string_view::npos;
  return std::string(name) + (has_suffix ? "" : ".avg.pct_of_peak_sustained_elapsed");
}

/// By rank, the most wanted first.
template <std::size_t Count>
std::array<MetricInfo, Count> ranked(std::array<MetricInfo, Count> metrics) {
  std::ranges::stable_sort(metrics, {}, &MetricInfo::rank);
  return metrics;
}

Metric metric_of(std::string_view key, std::span<const std::string_view> forms) {
  Metric metric{std::string(key), {}};
  std::ranges::transform(forms, std::back_inserter(metric.names), full_name);
  return metric;
}

/// Builds up a set that fits in one pass. What it has taken, it keeps.
class Chooser {
 public:
  Chooser(const Api& api, CUpti_ProfilerType type, std::string chip, std::vector<Metric> taken = {})
      : api_(api), type_(type), chip_(std::move(chip)), taken_(std::move(taken)) {
    if (taken_.empty() && !samples()) {
      taken_.push_back(metric_of(kRangeDuration, {&kRangeDuration, 1}));
    }
  }

  /// The best first.
  [[nodiscard]] std::vector<Metric> forms_of(const MetricInfo& info) const {
    if (info.key == metric::kAtomicsActive) {
      return {samples() ? metric_of(info.key, kSampledAtomicsParts)
                        : metric_of(info.key, kExactAtomicsParts)};
    }
    std::vector<Metric> forms;
    for (const ChipForm& own : kSampledChipForms) {
      if (samples() && own.key == info.key && chip_.starts_with(own.chips)) {
        forms.push_back(metric_of(info.key, {&own.form, 1}));
      }
    }
    for (const std::string_view& form : samples() ? info.forms : info.forms.last(1)) {
      forms.push_back(metric_of(info.key, {&form, 1}));
    }
    return forms;
  }

  /// Takes all of the metrics, or none.
  Status take(const std::vector<Metric>& more) {
    std::vector<Metric> metrics = taken_;
    metrics.insert(metrics.end(), more.begin(), more.end());
    Result<MetricSet> set = MetricSet::create(api_, type_, chip_, metrics);
    UTILYZE_TRY(set.status());
    if (set->passes() != 1) {
      return Status::error("it does not fit in one pass with the others on " + chip_,
                           cupti_code(CUPTI_ERROR_NOT_SUPPORTED));
    }
    taken_ = std::move(metrics);
    set_ = std::move(*set);
    return {};
  }

  /// Takes the first form that still fits, or else gives the last one's failure.
  Status take_any(const std::vector<Metric>& forms) {
    Status taken;
    for (const Metric& form : forms) {
      if (taken = take({form}); taken.ok()) {
        break;
      }
    }
    return taken;
  }

  [[nodiscard]] LeftOutMetric left_out(std::string_view key, const Status& cause) const {
    const bool too_many = cause.is(cupti_code(CUPTI_ERROR_NOT_SUPPORTED));
    return {std::string(key),
            (too_many ? "" : "CUPTI has no such metric for " + chip_ + ": ") + cause.message()};
  }

  /// Empty until something has been taken.
  std::optional<MetricSet>& set() { return set_; }

 private:
  [[nodiscard]] bool samples() const { return type_ == CUPTI_PROFILER_TYPE_PM_SAMPLING; }

  const Api& api_;
  CUpti_ProfilerType type_;
  std::string chip_;
  std::vector<Metric> taken_;
  std::optional<MetricSet> set_;
};

/// Fails only if the first metric cannot be had.
Status take_built_in(Chooser& chooser, std::vector<LeftOutMetric>& left_out) {
  const auto wanted = ranked(metric::kBuiltIn);
  std::vector<Metric> best_forms;
  std::ranges::transform(wanted, std::back_inserter(best_forms),
                         [&](const MetricInfo& info) { return chooser.forms_of(info).front(); });
  if (chooser.take(best_forms).ok()) {
    return {};
  }
  for (const MetricInfo& info : wanted) {
    const Status taken = chooser.take_any(chooser.forms_of(info));
    if (!chooser.set()) {
      return taken;
    }
    if (!taken.ok() && !info.optional) {
      left_out.push_back(chooser.left_out(info.key, taken));
    }
  }
  return {};
}

std::optional<MetricSet> chips_own_wide_set(const Api& api, const std::string& chip) {
  std::vector<Metric> metrics;
  for (const ChipForm& own : kWideChipForms) {
    if (chip.starts_with(own.chips)) {
      metrics.push_back(metric_of(own.key, {&own.form, 1}));
    }
  }
  Chooser chooser(api, CUPTI_PROFILER_TYPE_PM_SAMPLING, chip);
  if (!metrics.empty()) {
    metrics.push_back(metric_of(metric::kAtomicsActive, kSampledAtomicsParts));
    static_cast<void>(chooser.take(metrics));
  }
  return std::move(chooser.set());
}

}  // namespace

Result<MetricChoice> choose_metrics(const Api& api, CUpti_ProfilerType type,
                                    const std::string& chip,
                                    const std::vector<std::string>& extra) {
  Chooser chooser(api, type, chip);
  std::vector<LeftOutMetric> left_out;
  UTILYZE_TRY(take_built_in(chooser, left_out));
  std::vector<Metric> users;
  users.reserve(extra.size());
  for (const std::string& name : extra) {
    users.push_back({full_name(name), {full_name(name)}, true});
  }
  if (!users.empty() && !chooser.take(users).ok()) {
    for (const Metric& metric : users) {
      if (const Status taken = chooser.take({metric}); !taken.ok()) {
        left_out.push_back(chooser.left_out(metric.key, taken));
      }
    }
  }
  return MetricChoice{std::move(chooser.set().value()), std::move(left_out)};
}

Result<MetricChoice> choose_device_metrics(const Api& api, CUpti_ProfilerType type, DeviceId device,
                                           const std::vector<std::string>& extra) {
  if (type == CUPTI_PROFILER_TYPE_PM_SAMPLING && api.version >= kCupti12u6 &&
      api.version < kCupti12u8 && !sees_one_device(api)) {
    return Status::error("before 12.8 it can sample the wrong one of several GPUs",
                         cupti_code(CUPTI_ERROR_API_NOT_IMPLEMENTED));
  }
  // CUPTI does not promise that its start-up may run on several threads at once.
  static std::mutex start_up;
  const std::scoped_lock lock(start_up);
  load_metric_library(api.cupti_path);
  CUpti_Profiler_Initialize_Params start{CUpti_Profiler_Initialize_Params_STRUCT_SIZE, nullptr};
  UTILYZE_TRY(api.cuptiProfilerInitialize(&start));
  auto chip = params_up_to(&CUpti_Device_GetChipName_Params::pChipName);
  chip.deviceIndex = device;
  UTILYZE_TRY(api.cuptiDeviceGetChipName(&chip));
  return choose_metrics(api, type, chip.pChipName == nullptr ? "" : chip.pChipName, extra);
}

std::vector<MetricSet> choose_wide_sets(const Api& api, const MetricSet& narrow) {
  const bool samples = narrow.type() == CUPTI_PROFILER_TYPE_PM_SAMPLING;
  std::vector<MetricSet> sets;
  if (std::optional<MetricSet> own =
          samples ? chips_own_wide_set(api, narrow.chip()) : std::nullopt) {
    sets.push_back(std::move(*own));
  }
  const auto units = ranked(metric::kUnitCounters);
  std::vector<MetricInfo> left(units.begin(), units.end());
  while (sets.size() < (samples ? 1 : kMaxExactSets)) {
    Chooser chooser(api, narrow.type(), narrow.chip(), narrow.metrics());
    std::erase_if(left, [&](const MetricInfo& unit) {
      return chooser.take_any(chooser.forms_of(unit)).ok();
    });
    std::optional<MetricSet>& set = chooser.set();
    if (!set) {
      break;
    }
    sets.push_back(std::move(*set));
  }
  return sets;
}

}  // namespace utilyze::nvidia
