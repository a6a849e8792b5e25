#include "live/yielding_sampler.h"

#include <fmt/format.h>

#include <algorithm>

#include "live/proc.h"
#include "nvidia/diagnosis.h"
#include "settings/settings.h"

namespace utilyze::live {
namespace {

using namespace std::chrono_literals;

// Decoding costs about 0.1 ms a sample. The sampler's buffer holds two seconds of them.
constexpr std::chrono::nanoseconds kInterval = 10ms;
constexpr auto kDecodePeriod = 250ms;
constexpr std::size_t kCapacity = 128;
constexpr auto kMaxSilence = 3s;

/// A recording claims the sampler within a second of creating its context.
constexpr auto kYieldTime = 3s;
constexpr auto kRetryAfterFailure = 10s;

Status diagnosed(const Status& failure) {
  return Status::error(nvidia::diagnose(failure).cause, failure.error_code());
}

Status left_to(std::string_view user, std::uint32_t pid) {
  return Status::error(fmt::format("the sampler is left to {} in pid {}", user, pid));
}

Status check_that_no_process_needs_counters(const nvml::Processes& listed) {
  for (const auto& [pid, bytes] : listed) {
    if (!identify(pid).uid) {
      return Status::error(fmt::format("pid {} cannot be inspected, and may be recording", pid));
    }
    if (const std::string user = counter_user_in(pid); !user.empty()) {
      return left_to(user, pid);
    }
  }
  return {};
}

}  // namespace

Status YieldingSampler::give_up(Status reason, Clock::duration pause) {
  sampler_.reset();
  clock_.reset();
  retry_at_ = Clock::now() + pause;
  return waiting_because_ = std::move(reason);
}

Status YieldingSampler::check_processes() {
  const Result<nvml::Processes> listed = gpu_.processes();
  if (!listed.ok()) {
    return give_up(Status::error("it is unknown whether a process is recording"), kYieldTime);
  }
  const bool is_first_look = !processes_;
  auto& processes = is_first_look ? processes_.emplace() : *processes_;
  std::erase_if(processes, [&](const auto& entry) { return !listed->contains(entry.first); });
  bool arrived = false;
  for (const auto& [pid, bytes] : *listed) {
    arrived = (processes.try_emplace(pid, pid).second && !is_first_look) || arrived;
  }
  if (processes.empty()) {
    return give_up(Status::error("no process is listed on the GPU, so its sampler is left free"),
                   0s);
  }
  if (arrived) {
    return give_up(Status::error("a new process may be about to record"), kYieldTime);
  }
  if (Clock::now() < retry_at_) {
    return waiting_because_;
  }
  // A burst starts without warning, and waits only a second for the counters.
  for (auto& [pid, library] : processes) {
    if (library.look().wants_counters) {
      return give_up(left_to("a recording", pid), kYieldTime);
    }
  }
  // This is checked before both prepare() and start(), because prepare() can take a second.
  if (const Status free = clock_ ? Status() : check_that_no_process_needs_counters(*listed);
      !free.ok()) {
    return give_up(free, kYieldTime);
  }
  return {};
}

void YieldingSampler::make_way() {
  const auto has_library = [](const auto& entry) { return entry.second.may_be_loaded(); };
  if (clock_ && std::ranges::any_of(*processes_, has_library)) {
    static_cast<void>(give_up(sampler_is_starting(), 0s));
  }
}

Status YieldingSampler::prepare() {
  before_long_call_();
  auto& [cuda, api] = libraries_;
  if (!cuda) {
    cuda = nvidia::start_own_cuda();
    api = nvidia::load_api(parse_settings(current_environment()).cupti);
  }
  UTILYZE_TRY(cuda->status());
  if (!api->ok()) {
    return Status::error(api->status().message() + ", so name CUPTI's file in UTILYZE_CUPTI");
  }
  const Result<DeviceId> device = (*cuda)->ordinal_of(gpu_.uuid);
  UTILYZE_TRY(device.status());
  Result<nvidia::MetricSet> metrics = nvidia::prepare_sampling(**api, *device);
  if (!metrics.ok()) {
    return diagnosed(metrics.status());
  }
  sampler_.emplace(**api, *device, std::move(*metrics));
  return {};
}

Status YieldingSampler::start() {
  if (const Status started = sampler_->start(kInterval); !started.ok()) {
    return diagnosed(started);
  }
  clock_.emplace(kInterval.count(), sampler_->counts_cycles());
  decoded_at_ = sampled_at_ = Clock::now();
  return {};
}

Result<SampleMeans> YieldingSampler::decode() {
  decoded_at_ = Clock::now();
  const Result<nvidia::DecodedSamples> decoded = sampler_->decode(kCapacity);
  UTILYZE_TRY(decoded.status());
  std::vector<nvidia::RawSample> settled;
  for (std::size_t index = 0; index < decoded->count; ++index) {
    const Result<nvidia::SampleTimes> times = sampler_->times(index);
    Result<std::vector<double>> values = sampler_->values(index);
    UTILYZE_TRY(times.status());
    UTILYZE_TRY(values.status());
    clock_->add({times->start, times->end, std::move(*values)}, settled);
  }
  SampleMeans means;
  for (const nvidia::RawSample& sample : settled) {
    sampled_at_ = decoded_at_;
    for (std::size_t i = 0; i < sample.values.size(); ++i) {
      means.add(sampler_->metrics()[i].key, sample.values[i], sample.end - sample.start);
    }
  }
  if (decoded->overflow) {
    UTILYZE_TRY(start());
  } else if (decoded_at_ - sampled_at_ > kMaxSilence) {
    return Status::error("the sampler has stopped giving samples");
  }
  return means;
}

Result<SampleMeans> YieldingSampler::step() {
  UTILYZE_TRY(check_processes());
  if (!clock_) {
    const Status begun = sampler_ ? start() : prepare();
    return begun.ok() ? sampler_is_starting() : give_up(begun, kRetryAfterFailure);
  }
  if (Clock::now() - decoded_at_ < kDecodePeriod) {
    return SampleMeans();
  }
  const Result<SampleMeans> means = decode();
  return means.ok() ? means : give_up(diagnosed(means.status()), kYieldTime);
}

}  // namespace utilyze::live
