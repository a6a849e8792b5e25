#include "nvidia/counters/metric_set.h"

#include <algorithm>

#include "trace/metrics.h"

namespace utilyze::nvidia {

Result<MetricSet> MetricSet::create(const Api& api, CUpti_ProfilerType type,
                                    const std::string& chip, std::vector<Metric> metrics) {
  auto params = params_up_to(&CUpti_Profiler_Host_Initialize_Params::pHostObject);
  params.profilerType = type;
  params.pChipName = chip.c_str();
  const Status created = api.cuptiProfilerHostInitialize(&params);
  // CUPTI 12 has no code of its own for a chip that it does not know.
  if (created.is(cupti_code(CUPTI_ERROR_INVALID_PARAMETER)) ||
      created.is(cupti_code(kInvalidChipName))) {
    return Status::error(created.message() + " for " + chip, cupti_code(kInvalidChipName));
  }
  UTILYZE_TRY(created);
  Host host(params.pHostObject, [&api](CUpti_Profiler_Host_Object* object) {
    auto end = params_up_to(&CUpti_Profiler_Host_Deinitialize_Params::pHostObject);
    end.pHostObject = object;
    static_cast<void>(api.cuptiProfilerHostDeinitialize(&end));
  });
  MetricSet set(api, std::move(host), std::move(metrics));
  set.type_ = type;
  set.chip_ = chip;
  UTILYZE_TRY(set.build_config());
  return set;
}

MetricSet::MetricSet(const Api& api, Host host, std::vector<Metric> metrics)
    : api_(&api), host_(std::move(host)), metrics_(std::move(metrics)) {
  for (const Metric& metric : metrics_) {
    for (const std::string& name : metric.names) {
      names_.push_back(name.c_str());
    }
  }
}

std::vector<std::string> MetricSet::user_metrics() const {
  std::vector<std::string> names;
  for (const Metric& metric : metrics_) {
    if (metric.is_users) {
      names.push_back(metric.key);
    }
  }
  return names;
}

std::size_t MetricSet::built_in_count() const {
  return std::ranges::count_if(
      metrics_, [](const Metric& each) { return metric::find(each.key) != nullptr; });
}

Result<std::vector<std::string>> MetricSet::names_of_the_chip() const {
  std::vector<std::string> names;
  for (const CUpti_MetricType type :
       {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO, CUPTI_METRIC_TYPE_THROUGHPUT}) {
    auto params = params_up_to(&CUpti_Profiler_Host_GetBaseMetrics_Params::numMetrics);
    params.pHostObject = host_.get();
    params.metricType = type;
    UTILYZE_TRY(api_->cuptiProfilerHostGetBaseMetrics(&params));
    for (const char* name : std::span(params.ppMetricNames, params.numMetrics)) {
      names.push_back(name + std::string(type == CUPTI_METRIC_TYPE_RATIO ? ".ratio" : ""));
    }
  }
  std::ranges::sort(names);
  return names;
}

Status MetricSet::build_config() {
  auto add = params_up_to(&CUpti_Profiler_Host_ConfigAddMetrics_Params::numMetrics);
  add.pHostObject = host_.get();
  add.ppMetricNames = names_.data();
  add.numMetrics = names_.size();
  UTILYZE_TRY(api_->cuptiProfilerHostConfigAddMetrics(&add));

  auto size = params_up_to(&CUpti_Profiler_Host_GetConfigImageSize_Params::configImageSize);
  size.pHostObject = host_.get();
  UTILYZE_TRY(api_->cuptiProfilerHostGetConfigImageSize(&size));
  config_.resize(size.configImageSize);

  auto image = params_up_to(&CUpti_Profiler_Host_GetConfigImage_Params::pConfigImage);
  image.pHostObject = host_.get();
  image.configImageSize = config_.size();
  image.pConfigImage = config_.data();
  UTILYZE_TRY(api_->cuptiProfilerHostGetConfigImage(&image));

  auto passes = params_up_to(&CUpti_Profiler_Host_GetNumOfPasses_Params::numOfPasses);
  passes.configImageSize = config_.size();
  passes.pConfigImage = config_.data();
  UTILYZE_TRY(api_->cuptiProfilerHostGetNumOfPasses(&passes));
  passes_ = passes.numOfPasses;
  return {};
}

std::span<const Metric> MetricSet::first(std::size_t count) const {
  return std::span(metrics_).first(std::min(count, metrics_.size()));
}

std::span<const char*> MetricSet::names(std::size_t count) {
  std::size_t end = 0;
  for (const Metric& metric : first(count)) {
    end += metric.names.size();
  }
  return std::span(names_).first(end);
}

Result<std::vector<double>> MetricSet::evaluate(std::span<const std::uint8_t> image,
                                                std::size_t index, std::size_t count) {
  std::vector<double> parts(names(count).size());
  auto params = params_up_to(&CUpti_Profiler_Host_EvaluateToGpuValues_Params::pMetricValues);
  params.pHostObject = host_.get();
  params.pCounterDataImage = image.data();
  params.counterDataImageSize = image.size();
  params.rangeIndex = index;
  params.ppMetricNames = names_.data();
  params.numMetrics = parts.size();
  params.pMetricValues = parts.data();
  UTILYZE_TRY(api_->cuptiProfilerHostEvaluateToGpuValues(&params));
  std::vector<double> values;
  values.reserve(metrics_.size());
  std::span<const double> rest = parts;
  for (const Metric& metric : first(count)) {
    const std::size_t own = metric.names.size();
    values.push_back(metric.derive == nullptr ? rest.front() : metric.derive(rest.first(own)));
    rest = rest.subspan(own);
  }
  return values;
}

}  // namespace utilyze::nvidia
