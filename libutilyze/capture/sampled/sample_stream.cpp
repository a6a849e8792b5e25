#include "capture/sampled/sample_stream.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "capture/core/stored_value.h"

namespace utilyze::capture {
namespace {

constexpr std::int64_t kSamplesPerDecode = 64;
constexpr std::chrono::milliseconds kMinDecodePeriod{2};
constexpr std::chrono::milliseconds kMaxDecodePeriod{200};
// An image takes about 5 KB for each metric of a sample.
constexpr std::size_t kUsualCapacity = 768;
constexpr std::size_t kMaxCapacity = 2048;
constexpr std::size_t kCapacityStep = 256;
constexpr int kMaxFinalDecodes = 64;
constexpr double kMinWorkingPct = 1;

}  // namespace

SampleStream::SampleStream(nvidia::PmSampler& sampler, std::chrono::nanoseconds interval,
                           nvidia::TraceClock& clock, SampleSink& sink)
    : sampler_(sampler),
      interval_(interval),
      clock_(clock),
      sink_(sink),
      sample_clock_(interval.count(), sampler.counts_cycles()) {}

Clock::time_point SampleStream::next_decode() const {
  return last_decode_ + std::clamp<Clock::duration>(interval_ * kSamplesPerDecode, kMinDecodePeriod,
                                                    kMaxDecodePeriod);
}

Status SampleStream::restart() {
  sample_clock_.finish();
  Status started = sampler_.start(interval_);
  last_decode_ = Clock::now();
  return started;
}

Status SampleStream::drain() {
  UTILYZE_TRY(sampler_.stop());
  for (int round = 0; round < kMaxFinalDecodes; ++round) {
    const Result<nvidia::DecodedSamples> decoded = decode();
    UTILYZE_TRY(decoded.status());
    if (decoded->count == 0 && !decoded->more) {
      break;
    }
  }
  sample_clock_.finish();
  sink_.lost(sample_clock_.take_lost());
  return {};
}

// Samples go on coming during a decode, which can take almost as long as they took to gather.
std::size_t SampleStream::room() {
  const Clock::time_point now = Clock::now();
  const auto backlog =
      static_cast<std::size_t>((now - std::exchange(last_decode_, now)) / interval_);
  return std::exchange(behind_, false)
             ? kMaxCapacity
             : std::min((backlog * 3 / kCapacityStep + 1) * kCapacityStep, kMaxCapacity);
}

Result<nvidia::DecodedSamples> SampleStream::decode() {
  Result<nvidia::DecodedSamples> decoded = sampler_.decode(room(), kUsualCapacity);
  UTILYZE_TRY(decoded.status());
  behind_ = decoded->more;
  // CUPTI's clock can be replaced at any moment, so the map is taken only once the times are read.
  std::vector<nvidia::SampleTimes> times;
  for (std::size_t index = 0; index < decoded->count; ++index) {
    const Result<nvidia::SampleTimes> read = sampler_.times(index);
    UTILYZE_TRY(read.status());
    times.push_back(*read);
  }
  const nvidia::TimeMap to_trace_time = clock_.synchronise();
  std::vector<nvidia::RawSample> settled;
  for (std::size_t index = 0; index < times.size(); ++index) {
    nvidia::RawSample raw{to_trace_time(times[index].start), to_trace_time(times[index].end), {}};
    if ((index > 0 || !decoded->first_is_cut) && sink_.wants(raw.start, raw.end)) {
      Result<std::vector<double>> values = sampler_.values(index);
      UTILYZE_TRY(values.status());
      raw.values = std::move(*values);
    }
    sample_clock_.add(std::move(raw), settled);
  }
  write(settled);
  sink_.lost(sample_clock_.take_lost());
  if (decoded->overflow || decoded->more) {
    sink_.notice({source::kCounters, "overflow",
                  "Samples were not decoded in time, so some are lost.",
                  std::ranges::any_of(sampler_.metrics(), &nvidia::Metric::is_users)
                      ? "Set a longer UTILYZE_INTERVAL, or name fewer UTILYZE_METRICS."
                      : "Set a longer UTILYZE_INTERVAL, or leave the process a spare core."});
  }
  return decoded;
}

void SampleStream::write(const std::vector<nvidia::RawSample>& samples) {
  std::vector<std::vector<MetricValue>> values(samples.size());
  std::vector<Sample> records;
  Mean sm_active;
  for (std::size_t at = 0; at < samples.size(); ++at) {
    for (std::size_t i = 0; i < samples[at].values.size(); ++i) {
      append_value(values[at], sampler_.metrics()[i].key, samples[at].values[i]);
    }
    if (!values[at].empty()) {
      records.push_back({0, samples[at].start, samples[at].end, values[at]});
      sm_active.add(values[at].front().value, 1);  // It is the first of every set.
    }
  }
  gpu_works_ = sm_active.value().value_or(0) >= kMinWorkingPct;
  if (!samples.empty()) {
    sink_.samples(records, samples.back().end);
  }
}

}  // namespace utilyze::capture
