// The host, PM Sampling and Range Profiler APIs of the stand-in libcupti.
#include <unistd.h>

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <span>
#include <string_view>
#include <thread>
#include <utility>

#include "fakes/fake_gpu.h"

using fake::machine;

namespace {

constexpr std::uint64_t kRangePaddingNs = 15'000;

/// A counter data image is a count followed by these.
struct Row {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  double sm_pct = 0;
  double dram_pct = 0;
  double busy_pct = 0;
};

Row row_of(const std::vector<fake::Run>& runs, std::uint64_t start, std::uint64_t end) {
  Row row{start, end};
  for (auto run = std::ranges::upper_bound(runs, start, {}, &fake::Run::end);
       run != runs.end() && run->start < end; ++run) {
    const double share =
        static_cast<double>(std::min(run->end, end) - std::max(run->start, start)) /
        static_cast<double>(end - start);
    row.sm_pct += share * run->kernel.sm_pct;
    row.busy_pct += share * 100;
    row.dram_pct += share * run->kernel.dram_pct;
  }
  return row;
}

std::size_t image_size(std::size_t rows) { return sizeof(std::size_t) + rows * sizeof(Row); }

template <class T>
T read_at(const std::uint8_t* image, std::size_t offset) {
  T value{};
  std::memcpy(&value, image + offset, sizeof value);
  return value;
}

void append(std::uint8_t* image, const Row& row) {
  const std::size_t count = read_at<std::size_t>(image, 0) + 1;
  std::memcpy(image + image_size(count - 1), &row, sizeof row);
  std::memcpy(image, &count, sizeof count);
}

struct CounterSession {
  std::uint32_t device = 0;
  bool holds_device = false;
  std::size_t capacity = 0;
  bool has_nvlink = false;

  [[nodiscard]] bool is_silent() const { return has_nvlink && machine().nvlink_is_silent; }
  CUptiResult claim() {
    holds_device = holds_device || machine().busy_devices.insert(device).second;
    return holds_device ? CUPTI_SUCCESS : CUPTI_ERROR_HARDWARE_BUSY;
  }
  CUptiResult release() {
    if (std::exchange(holds_device, false)) {
      machine().busy_devices.erase(device);
    }
    return CUPTI_SUCCESS;
  }
  /// The size must be the one that was last asked about.
  CUptiResult initialise(std::uint8_t* image, std::size_t size) const {
    std::memset(image, 0, size);
    return size == image_size(capacity) ? CUPTI_SUCCESS : CUPTI_ERROR_UNKNOWN;
  }
};

/// Of the image that this thread's sampler initialised last.
std::size_t& names_in_image() {
  thread_local std::size_t count = SIZE_MAX;
  return count;
}

void burn(std::chrono::nanoseconds cpu) {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  for (const auto end = used() + cpu; used() < end;) {
  }
}

template <class T>
T* keep_new() {
  static auto* const all = new std::deque<T>;
  return &all->emplace_back();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
struct CUpti_Profiler_Host_Object {
  std::uint8_t passes = 1;
  std::uint8_t has_nvlink = 0;
};

struct CUpti_PmSampling_Object : CounterSession {
  std::uint64_t interval = 0;
  std::uint64_t decoded_until = 0;
  std::uint64_t stopped_at = 0;
  bool first = true;
  std::size_t names = 0;
};

struct CUpti_RangeProfiler_Object : CounterSession {
  CUcontext context = nullptr;
  const std::uint8_t* config = nullptr;
  std::uint8_t* image = nullptr;
  std::vector<Row> rows;
};

extern "C" {

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*params*/) {
  // The real one loads a library that has destructors.
  static const pid_t kOwner = getpid();
  static const int registered = std::atexit([] {
    if (getpid() != kOwner) {
      return;  // In a forked child, the lock may be held by a thread that is gone.
    }
    const std::scoped_lock lock(machine().mutex);
    machine().profiler_torn_down = true;
  });
  std::this_thread::sleep_for(machine().profiler_start_up);
  FAKE_ENTER(CUptiResult)
  return registered == 0 ? CUPTI_SUCCESS : CUPTI_ERROR_UNKNOWN;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pChipName = "FAKE100";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pHostObject = keep_new<CUpti_Profiler_Host_Object>();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params* /*params*/) {
  FAKE_ENTER(CUptiResult)
  return CUPTI_SUCCESS;
}

/// Metrics of the unit "nosuch" do not exist, and those of "greedy" need a second pass. Those of
/// "rival" need the place of the issue rate. The Range Profiler has no room for FP64 beside SFU.
CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* params) {
  FAKE_ENTER(CUptiResult)
  const auto has = [&](std::string_view prefix) {
    return std::ranges::any_of(std::span(params->ppMetricNames, params->numMetrics),
                               [&](std::string_view name) { return name.starts_with(prefix); });
  };
  if (has("nosuch__")) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  params->pHostObject->passes =
      has("greedy__") || (has("rival__") && has("sm__inst_executed")) ||
              (has("gpu__time") && has("sm__pipe_fp64") && has("sm__inst_executed_pipe_xu"))
          ? 2
          : 1;
  params->pHostObject->has_nvlink =
      has("nvlrx__") || (machine().l2_is_silent && has("lts__")) ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params* params) {
  FAKE_ENTER(CUptiResult)
  static std::array names{"sm__cycles_active", "lts__t_sector_hit_rate", "dram__throughput"};
  params->ppMetricNames = &names.at(params->metricType);
  params->numMetrics = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImageSize(
    CUpti_Profiler_Host_GetConfigImageSize_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->configImageSize = 2;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pConfigImage[0] = params->pHostObject->passes;
  params->pConfigImage[1] = params->pHostObject->has_nvlink;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->numOfPasses = *params->pConfigImage;
  return CUPTI_SUCCESS;
}

/// Every metric but SM activity, DRAM and the busy time is a tenth of SM activity.
CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* params) {
  FAKE_ENTER(CUptiResult)
  if (params->numMetrics > names_in_image()) {
    fake::violation("metrics that the image does not hold");
  }
  const auto row = read_at<Row>(params->pCounterDataImage, image_size(params->rangeIndex));
  for (std::size_t i = 0; i < params->numMetrics; ++i) {
    const std::string_view name = params->ppMetricNames[i];
    double& value = params->pMetricValues[i];
    value = name.starts_with("sm__cycles_active.") ? row.sm_pct : row.sm_pct / 10;
    if (name.starts_with("dram__throughput.")) {
      value = row.dram_pct;
    } else if (name.starts_with("gr__cycles_active.")) {
      value = row.busy_pct;
    } else if (name == "gpu__time_duration.sum") {
      value = static_cast<double>(row.end - row.start);
    }
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pPmSamplingObject = keep_new<CUpti_PmSampling_Object>();
  params->pPmSamplingObject->device = static_cast<std::uint32_t>(params->deviceIndex);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params* params) {
  FAKE_ENTER(CUptiResult)
  return params->pPmSamplingObject->release();
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* params) {
  FAKE_ENTER(CUptiResult)
  const bool cycles = params->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
  if (!cycles && machine().compute_major < 9) {
    return CUPTI_ERROR_NOT_SUPPORTED;
  }
  // The system clock runs at 1.6 GHz, which is not the 2 GHz that the driver gives for the SMs.
  params->pPmSamplingObject->interval =
      cycles ? params->samplingInterval * 10 / 16 : params->samplingInterval;
  params->pPmSamplingObject->has_nvlink = params->pConfig[1] != 0;
  return params->pPmSamplingObject->claim();
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pPmSamplingObject->decoded_until = fake::now();
  params->pPmSamplingObject->stopped_at = UINT64_MAX;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pPmSamplingObject->stopped_at =
      std::min(params->pPmSamplingObject->stopped_at, fake::now());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pPmSamplingObject->capacity = params->maxSamples;
  params->pPmSamplingObject->names = params->numMetrics;
  params->counterDataSize = image_size(params->maxSamples);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params* params) {
  FAKE_ENTER(CUptiResult)
  names_in_image() = params->pPmSamplingObject->names;
  return params->pPmSamplingObject->initialise(params->pCounterData, params->counterDataSize);
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* params) {
  FAKE_ENTER(CUptiResult)
  CUpti_PmSampling_Object& sampler = *params->pPmSamplingObject;
  fake::read_shared_runs();
  burn(std::exchange(machine().cpu_of_next_decode, {}));
  if (std::exchange(machine().overflow_next_decode, false)) {
    sampler.stopped_at = 0;  // An overflow ends the session's samples for good.
    params->overflow = 1;
  }
  params->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  const std::uint64_t until = sampler.is_silent() ? 0 : std::min(fake::now(), sampler.stopped_at);
  for (auto count = read_at<std::size_t>(params->pCounterDataImage, 0);
       sampler.decoded_until + sampler.interval <= until; ++count) {
    if (count == sampler.capacity) {
      params->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
      break;
    }
    Row row = row_of(machine().runs[sampler.device], sampler.decoded_until,
                     sampler.decoded_until + sampler.interval);
    sampler.decoded_until = row.end;
    row.sm_pct += machine().splits_samples && count == 0 && !sampler.first ? 100 : 0;
    row.start = std::exchange(sampler.first, false) ? 12345 : fake::cupti_time(row.start);
    row.end = fake::cupti_time(row.end);
    append(params->pCounterDataImage, row);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->numCompletedSamples = read_at<std::size_t>(params->pCounterDataImage, 0);
  params->numPopulatedSamples = params->numCompletedSamples + (machine().splits_samples ? 1 : 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params* params) {
  FAKE_ENTER(CUptiResult)
  const auto row = read_at<Row>(params->pCounterDataImage, image_size(params->sampleIndex));
  params->startTimestamp = row.start;
  params->endTimestamp = row.end;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pRangeProfilerObject = keep_new<CUpti_RangeProfiler_Object>();
  params->pRangeProfilerObject->context = params->ctx;
  params->pRangeProfilerObject->device = params->ctx->device;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* params) {
  FAKE_ENTER(CUptiResult)
  machine().open_ranges.erase(params->pRangeProfilerObject->device);
  return params->pRangeProfilerObject->release();
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(
    CUpti_RangeProfiler_GetCounterDataSize_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->pRangeProfilerObject->capacity = params->maxNumOfRanges;
  params->counterDataSize = image_size(params->maxNumOfRanges);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* params) {
  FAKE_ENTER(CUptiResult)
  return params->pRangeProfilerObject->initialise(params->pCounterData, params->counterDataSize);
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* params) {
  FAKE_ENTER(CUptiResult)
  if (params->range != CUPTI_UserRange || params->replayMode != CUPTI_UserReplay) {
    fake::violation("automatic ranges, which zero the kernels' timestamps");
  }
  if (params->pRangeProfilerObject->config != nullptr &&
      params->pRangeProfilerObject->config != params->pConfig) {
    fake::violation("a second configuration in one session, which is ignored");
  }
  params->pRangeProfilerObject->config = params->pConfig;
  params->pRangeProfilerObject->image = params->pCounterDataImage;
  params->pRangeProfilerObject->has_nvlink = params->pConfig[1] != 0;
  return params->pRangeProfilerObject->claim();
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* /*params*/) {
  FAKE_ENTER(CUptiResult)
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->isAllPassSubmitted = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params* params) {
  FAKE_ENTER(CUptiResult)
  const CUpti_RangeProfiler_Object& profiler = *params->pRangeProfilerObject;
  if (!machine()
           .open_ranges.try_emplace(profiler.device, fake::OpenRange{profiler.context})
           .second) {
    fake::violation("a range within a range");
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params* params) {
  FAKE_ENTER(CUptiResult)
  CUpti_RangeProfiler_Object& profiler = *params->pRangeProfilerObject;
  const auto range = machine().open_ranges.extract(profiler.device);
  if (!range || range.mapped().runs.size() != 1) {
    fake::violation("a range that does not hold exactly one kernel");
  }
  const std::vector<fake::Run>& runs = range.mapped().runs;
  profiler.rows.push_back(row_of(runs, runs.front().start - kRangePaddingNs, runs.front().end));
  fake::run_kernel(profiler.context, {.name = "WaitNs", .duration = std::chrono::microseconds(5)},
                   machine().last_correlation);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* params) {
  FAKE_ENTER(CUptiResult)
  CUpti_RangeProfiler_Object& profiler = *params->pRangeProfilerObject;
  fake::synchronize(profiler.context);
  const std::vector<Row> rows = std::exchange(profiler.rows, {});
  params->numOfRangeDropped =
      rows.size() - std::min(rows.size(), profiler.is_silent() ? 0 : profiler.capacity);
  for (const Row& row : std::span(rows).first(rows.size() - params->numOfRangeDropped)) {
    append(profiler.image, row);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(
    CUpti_RangeProfiler_GetCounterDataInfo_Params* params) {
  FAKE_ENTER(CUptiResult)
  params->numTotalRanges = read_at<std::size_t>(params->pCounterDataImage, 0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
