#include "nvidia/counters/range_profiler.h"

#include <string>

#include "nvidia/device.h"

namespace utilyze::nvidia {

bool is_profiler_kernel(std::string_view name) { return name == "WaitNs"; }

RangeProfiler::RangeProfiler(const Api& api, CUcontext context, MetricSet& metrics)
    : api_(api), context_(context), metrics_(metrics) {}

RangeProfiler::~RangeProfiler() {
  if (session_ != nullptr) {
    const CurrentContext current(api_, context_);
    static_cast<void>(stop_pass());
    auto params = session_params(&CUpti_RangeProfiler_Disable_Params::pRangeProfilerObject);
    static_cast<void>(api_.cuptiRangeProfilerDisable(&params));
  }
}

Status RangeProfiler::enable() {
  auto enable = params_up_to(&CUpti_RangeProfiler_Enable_Params::pRangeProfilerObject);
  enable.ctx = context_;
  UTILYZE_TRY(api_.cuptiRangeProfilerEnable(&enable));
  session_ = enable.pRangeProfilerObject;

  auto size = session_params(&CUpti_RangeProfiler_GetCounterDataSize_Params::counterDataSize);
  size.pMetricNames = metrics_.names().data();
  size.numMetrics = metrics_.names().size();
  size.maxNumOfRanges = kCapacity;
  size.maxNumRangeTreeNodes = kCapacity;
  UTILYZE_TRY(api_.cuptiRangeProfilerGetCounterDataSize(&size));
  image_.resize(size.counterDataSize);
  return {};
}

Status RangeProfiler::start_pass() {
  if (session_ == nullptr) {
    UTILYZE_TRY(enable());
  }
  auto reset =
      session_params(&CUpti_RangeProfiler_CounterDataImage_Initialize_Params::pCounterData);
  reset.counterDataSize = image_.size();
  reset.pCounterData = image_.data();
  UTILYZE_TRY(api_.cuptiRangeProfilerCounterDataImageInitialize(&reset));

  auto config = session_params(&CUpti_RangeProfiler_SetConfig_Params::targetNestingLevel);
  config.configSize = metrics_.config().size();
  config.pConfig = metrics_.config().data();
  config.counterDataImageSize = image_.size();
  config.pCounterDataImage = image_.data();
  config.range = CUPTI_UserRange;
  config.replayMode = CUPTI_UserReplay;
  config.maxRangesPerPass = kCapacity;
  config.numNestingLevels = 1;
  config.minNestingLevel = 1;
  config.targetNestingLevel = 1;
  UTILYZE_TRY(api_.cuptiRangeProfilerSetConfig(&config));

  auto start = session_params(&CUpti_RangeProfiler_Start_Params::pRangeProfilerObject);
  UTILYZE_TRY(api_.cuptiRangeProfilerStart(&start));
  in_pass_ = true;
  return {};
}

Status RangeProfiler::stop_pass() {
  if (!std::exchange(in_pass_, false)) {
    return {};
  }
  auto params = session_params(&CUpti_RangeProfiler_Stop_Params::isAllPassSubmitted);
  return api_.cuptiRangeProfilerStop(&params);
}

Status RangeProfiler::push() {
  const CurrentContext current(api_, context_);
  if (!in_pass_) {
    UTILYZE_TRY(start_pass());
  }
  // Ranges of one name would be merged.
  const std::string name = std::to_string(ranges_);
  auto params = session_params(&CUpti_RangeProfiler_PushRange_Params::pRangeName);
  params.pRangeName = name.c_str();
  UTILYZE_TRY(api_.cuptiRangeProfilerPushRange(&params));
  ++ranges_;
  return {};
}

Status RangeProfiler::pop() {
  const CurrentContext current(api_, context_);
  auto params = session_params(&CUpti_RangeProfiler_PopRange_Params::pRangeProfilerObject);
  return api_.cuptiRangeProfilerPopRange(&params);
}

Result<std::vector<std::vector<double>>> RangeProfiler::collect() {
  std::vector<std::vector<double>> values;
  const std::size_t expected = std::exchange(ranges_, 0);
  if (!in_pass_) {
    return values;
  }
  const CurrentContext current(api_, context_);
  UTILYZE_TRY(stop_pass());
  auto decode = session_params(&CUpti_RangeProfiler_DecodeData_Params::numOfRangeDropped);
  UTILYZE_TRY(api_.cuptiRangeProfilerDecodeData(&decode));

  auto info = params_up_to(&CUpti_RangeProfiler_GetCounterDataInfo_Params::numTotalRanges);
  info.pCounterDataImage = image_.data();
  info.counterDataImageSize = image_.size();
  UTILYZE_TRY(api_.cuptiRangeProfilerGetCounterDataInfo(&info));
  if (decode.numOfRangeDropped != 0 || info.numTotalRanges != expected) {
    return values;
  }
  for (std::size_t index = 0; index < expected; ++index) {
    Result<std::vector<double>> range = metrics_.evaluate(image_, index);
    UTILYZE_TRY(range.status());
    values.push_back(std::move(*range));
  }
  return values;
}

}  // namespace utilyze::nvidia
