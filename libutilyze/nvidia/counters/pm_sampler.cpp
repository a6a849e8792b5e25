#include "nvidia/counters/pm_sampler.h"

#include <algorithm>
#include <utility>

#include "base/error_codes.h"
#include "nvidia/counters/metric_choice.h"
#include "nvidia/device.h"

namespace utilyze::nvidia {
namespace {

constexpr std::uint32_t kFallbackClockKhz = 1'400'000;
constexpr std::uint64_t kMinCycles = 20'000;

/// Pinned host memory, which takes half a millisecond a megabyte to get. An overflow loses all that
/// is in it. A sample takes up to 20 KB on an H200, and there is room for three seconds of them. A
/// costly set gets half a second of a busy GPU.
std::size_t hardware_buffer_bytes(std::chrono::nanoseconds interval, const MetricSet& metrics) {
  constexpr std::size_t kMib = 1U << 20U;
  const auto samples = static_cast<std::size_t>(std::chrono::seconds(3) / interval);
  return (is_costly(metrics) ? 128 : std::clamp<std::size_t>(samples * 20 / 1024, 4, 64)) * kMib;
}

bool lacks_time_trigger(const Api& api, DeviceId device) {
  const auto major = device_attribute(api, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const auto minor = device_attribute(api, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return major == 7U || (major == 8U && minor == 0U);
}

}  // namespace

PmSampler::PmSampler(const Api& api, DeviceId device, MetricSet metrics)
    : api_(api),
      device_(device),
      metrics_(std::move(metrics)),
      counts_cycles_(lacks_time_trigger(api, device)) {}

PmSampler::~PmSampler() { release(); }

void PmSampler::release() {
  if (session_ != nullptr) {
    static_cast<void>(stop());
    auto params = params_up_to(&CUpti_PmSampling_Disable_Params::pPmSamplingObject);
    params.pPmSamplingObject = std::exchange(session_, nullptr);
    static_cast<void>(api_.cuptiPmSamplingDisable(&params));
    capacity_ = 0;
    image_ = std::vector<std::uint8_t>();
  }
}

Status PmSampler::start(std::chrono::nanoseconds interval) {
  release();
  auto enable = params_up_to(&CUpti_PmSampling_Enable_Params::pPmSamplingObject);
  enable.deviceIndex = device_;
  UTILYZE_TRY(api_.cuptiPmSamplingEnable(&enable));
  session_ = enable.pPmSamplingObject;

  // The field that 12.8 appends is left to its default, which keeps the oldest samples.
  auto config = session_params(&CUpti_PmSampling_SetConfig_Params::triggerMode);
  config.configSize = metrics_.config().size();
  config.pConfig = metrics_.config().data();
  config.hardwareBufferSize = hardware_buffer_bytes(interval, metrics_);
  config.samplingInterval = interval.count();
  config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  if (counts_cycles_) {
    const std::uint64_t khz =
        device_attribute(api_, device_, CU_DEVICE_ATTRIBUTE_CLOCK_RATE).value_or(kFallbackClockKhz);
    config.samplingInterval = std::max(config.samplingInterval * khz / 1'000'000, kMinCycles);
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
  }
  UTILYZE_TRY(api_.cuptiPmSamplingSetConfig(&config));
  return resume();
}

Status PmSampler::resume() {
  free_ = 0;
  has_partial_ = false;
  auto start = session_params(&CUpti_PmSampling_Start_Params::pPmSamplingObject);
  UTILYZE_TRY(api_.cuptiPmSamplingStart(&start));
  running_ = true;
  return {};
}

Status PmSampler::stop() {
  if (!std::exchange(running_, false)) {
    return {};
  }
  auto params = session_params(&CUpti_PmSampling_Stop_Params::pPmSamplingObject);
  return api_.cuptiPmSamplingStop(&params);
}

Status PmSampler::reset_image(std::size_t capacity) {
  // The session remembers the last size that it was asked about, and initialises images to that.
  const bool is_resized = capacity != std::exchange(capacity_, capacity);
  if (wanted_ != std::exchange(in_image_, wanted_) || is_resized) {
    const std::span<const char*> names = metrics_.names(in_image_);
    auto size = session_params(&CUpti_PmSampling_GetCounterDataSize_Params::counterDataSize);
    size.pMetricNames = names.data();
    size.numMetrics = names.size();
    size.maxSamples = static_cast<std::uint32_t>(capacity);
    UTILYZE_TRY(api_.cuptiPmSamplingGetCounterDataSize(&size));
    if (is_resized) {
      image_ = std::vector<std::uint8_t>();  // A large one's memory goes back.
    }
    image_.resize(size.counterDataSize);
  }
  auto params = session_params(&CUpti_PmSampling_CounterDataImage_Initialize_Params::pCounterData);
  params.counterDataSize = image_.size();
  params.pCounterData = image_.data();
  return api_.cuptiPmSamplingCounterDataImageInitialize(&params);
}

Result<DecodedSamples> PmSampler::decode(std::size_t room, std::size_t capacity) {
  const bool is_new_image = room > free_ || wanted_ > in_image_;
  if (is_new_image) {
    UTILYZE_TRY(reset_image(std::max(room, capacity)));
    completed_ = 0;
  }
  auto decode = session_params(&CUpti_PmSampling_DecodeData_Params::overflow);
  decode.pCounterDataImage = image_.data();
  decode.counterDataImageSize = image_.size();
  const Status decoded = api_.cuptiPmSamplingDecodeData(&decode);
  // Some versions report an overflow of the hardware buffer this way instead of by the flag.
  const bool out_of_memory = decoded.is(cupti_code(CUPTI_ERROR_OUT_OF_MEMORY));
  if (!decoded.ok() && !out_of_memory) {
    return decoded;
  }
  auto info = params_up_to(&CUpti_PmSampling_GetCounterDataInfo_Params::numCompletedSamples);
  info.pCounterDataImage = image_.data();
  info.counterDataImageSize = image_.size();
  UTILYZE_TRY(api_.cuptiPmSamplingGetCounterDataInfo(&info));
  first_ = std::exchange(completed_, std::max(info.numCompletedSamples, completed_));
  free_ = capacity_ - std::min(completed_ + 1, capacity_);
  const bool had_partial = std::exchange(has_partial_, info.numPopulatedSamples > completed_);
  return DecodedSamples{
      .count = completed_ - first_,
      .first_is_cut = is_new_image && had_partial,
      .more = decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL,
      .overflow = out_of_memory || decode.overflow != 0};
}

Result<SampleTimes> PmSampler::times(std::size_t index) {
  auto params = session_params(&CUpti_PmSampling_CounterData_GetSampleInfo_Params::endTimestamp);
  params.pCounterDataImage = image_.data();
  params.counterDataImageSize = image_.size();
  params.sampleIndex = first_ + index;
  UTILYZE_TRY(api_.cuptiPmSamplingCounterDataGetSampleInfo(&params));
  return SampleTimes{params.startTimestamp, params.endTimestamp};
}

}  // namespace utilyze::nvidia
