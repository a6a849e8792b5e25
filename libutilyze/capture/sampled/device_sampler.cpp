#include "capture/sampled/device_sampler.h"

#include <algorithm>
#include <ctime>
#include <thread>
#include <utility>

#include "base/error_codes.h"
#include "base/log.h"
#include "capture/core/exit_order.h"
#include "capture/sampled/sample_stream.h"
#include "nvidia/device.h"
#include "nvidia/diagnosis.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kAutoInterval = 1ms;
/// At 1 ms, the narrow set alone would take all the CPU time that the turns may.
constexpr std::chrono::nanoseconds kAutoIntervalBetweenWideTurns = 2ms;
constexpr std::chrono::nanoseconds kMinWideInterval = 1ms;
constexpr std::chrono::milliseconds kBetweenLooks = 4ms;
constexpr int kLooksPerMessage = 16;
constexpr int kMaxClaims = 6;
constexpr std::chrono::milliseconds kBetweenClaims = 150ms;

constexpr std::chrono::milliseconds kTrialInterval = 1ms;
constexpr std::size_t kTrialSamples = 20;
constexpr std::size_t kTrialCapacity = 128;

std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool is_busy(const Status& status) { return status.is(cupti_code(CUPTI_ERROR_HARDWARE_BUSY)); }

void note_left_out(SampleSink& sink, const nvidia::LeftOutMetric& metric) {
  sink.notice({source::kCounters, nvidia::LeftOutMetric::kCode, metric.message()});
}

/// An error if too few of the samples that were due have come.
Status check_count(const nvidia::PmSampler& sampler, std::size_t count, std::size_t due) {
  // A trigger that counts cycles fires up to ten times less often while the GPU's clock is low.
  const std::size_t needed = sampler.counts_cycles() ? due / 20 : due * 3 / 4;
  return count >= std::max<std::size_t>(needed, 1)
             ? Status()
             : Status::error("the GPU gave " + std::to_string(count) + " of " +
                             std::to_string(due) + " samples");
}

/// Compares the samples that come with those that are due, period by period. One bad period may be
/// a stall of the whole process, so it takes two in a row to fail.
class SampleRateCheck {
 public:
  explicit SampleRateCheck(std::chrono::nanoseconds interval) : interval_(interval) {}

  Status add(const nvidia::PmSampler& sampler, std::size_t count) {
    count_ += count;
    const Clock::duration elapsed = Clock::now() - period_start_;
    if (elapsed < std::max<Clock::duration>(kMinIntervals * interval_, kMinPeriod)) {
      return {};
    }
    const Status status =
        check_count(sampler, count_, static_cast<std::size_t>(elapsed / interval_));
    count_ = 0;
    period_start_ += elapsed;
    return std::exchange(last_was_bad_, !status.ok()) ? status : Status();
  }

 private:
  static constexpr int kMinIntervals = 16;
  static constexpr std::chrono::milliseconds kMinPeriod = 100ms;

  std::chrono::nanoseconds interval_;
  Clock::time_point period_start_ = Clock::now();
  std::size_t count_ = 0;
  bool last_was_bad_ = false;
};

}  // namespace

DeviceSampler::DeviceSampler(const nvidia::Api& api, nvidia::TraceClock& clock,
                             SamplerSettings settings, SampleSink& sink, DeviceId device)
    : api_(api),
      clock_(clock),
      settings_(std::move(settings)),
      sink_(sink),
      device_(device),
      allows_wide_(settings_.metrics.empty() &&
                   settings_.interval.value_or(kMinWideInterval) >= kMinWideInterval) {}

void DeviceSampler::run(const Signal& stop) {
  nvidia::exempt_thread_from_stream_capture(api_);
  has_sampled_ = false;
  if (const Status status = sample(stop); !status.ok()) {
    const nvidia::Diagnosis diagnosis = nvidia::diagnose(status);
    sink_.notice(
        {source::kCounters, diagnosis.code,
         (has_sampled_ ? "Counters stopped early: " : "No counters: ") + diagnosis.cause + ".",
         diagnosis.fix});
  }
}

Result<nvidia::MetricChoice> DeviceSampler::choose(const Names& user_metrics) {
  Result<nvidia::MetricChoice> choice =
      nvidia::choose_device_metrics(api_, CUPTI_PROFILER_TYPE_PM_SAMPLING, device_, user_metrics);
  renew_exit_handler();
  if (choice.ok()) {
    for (const nvidia::LeftOutMetric& metric : choice->left_out) {
      note_left_out(sink_, metric);
    }
  }
  return choice;
}

void DeviceSampler::leave_out(const Names& metrics, const Status& cause) {
  for (const std::string& name : metrics) {
    note_left_out(sink_, {name, "sampling failed with it (" + cause.message() + ")"});
  }
}

Status DeviceSampler::sample(const Signal& stop) {
  Result<nvidia::MetricChoice> choice = choose(settings_.metrics);
  UTILYZE_TRY(choice.status());
  const Result<Names> working = working_metrics(choice->set.user_metrics(), stop);
  UTILYZE_TRY(working.status());
  if (*working != choice->set.user_metrics()) {
    choice = choose(*working);
    UTILYZE_TRY(choice.status());
  }
  Status status = take_turns(std::move(choice->set), stop);
  if (status.ok() || working->empty() || !has_sampled_ || stop.raised()) {
    return status;
  }
  leave_out(*working, status);
  sink_.lost(std::nullopt);
  choice = choose({});
  UTILYZE_TRY(choice.status());
  return take_turns(std::move(choice->set), stop);
}

Result<DeviceSampler::Names> DeviceSampler::working_metrics(const Names& user_metrics,
                                                            const Signal& stop) {
  const Status all = user_metrics.empty() ? Status() : trial(user_metrics, stop);
  if (is_busy(all)) {
    return all;
  }
  // If the built-in metrics fail alone too, the user's are not to blame.
  if (all.ok() || !trial({}, stop).ok()) {
    return user_metrics;
  }
  Names working;
  for (const std::string& name : user_metrics) {
    if (stop.raised()) {
      break;
    }
    working.push_back(name);
    if (const Status tried = working == user_metrics ? all : trial(working, stop); !tried.ok()) {
      working.pop_back();
      leave_out({name}, tried);
    }
  }
  return working;
}

Status DeviceSampler::trial(const Names& user_metrics, const Signal& stop) {
  Result<nvidia::MetricChoice> choice = choose(user_metrics);
  UTILYZE_TRY(choice.status());
  nvidia::PmSampler sampler(api_, device_, std::move(choice->set));
  const Status claimed = claim(sampler, kTrialInterval, stop);
  renew_exit_handler();
  UTILYZE_TRY(claimed);
  std::this_thread::sleep_for(kTrialInterval * kTrialSamples);
  UTILYZE_TRY(sampler.stop());
  const Result<nvidia::DecodedSamples> decoded = sampler.decode(kTrialCapacity);
  UTILYZE_TRY(decoded.status());
  UTILYZE_TRY(check_count(sampler, decoded->count, kTrialSamples));
  return sampler.values(0).status();
}

bool DeviceSampler::goes_on(const Signal& stop) const {
  return !stop.raised() && !sink_.is_over() &&
         turn_is_wide_.value_or(turns_.is_wide()) == turns_.is_wide();
}

void DeviceSampler::account(bool gpu_works) {
  const Clock::time_point now = Clock::now();
  const std::chrono::nanoseconds cpu = thread_cpu_time();
  turns_.add(now - std::exchange(accounted_at_, now), cpu - std::exchange(accounted_cpu_, cpu),
             gpu_works);
}

Status DeviceSampler::take_turns(nvidia::MetricSet narrow, const Signal& stop) {
  std::vector<nvidia::MetricSet> sets =
      allows_wide_ ? nvidia::choose_wide_sets(api_, narrow) : std::vector<nvidia::MetricSet>();
  is_watched_ = !narrow.user_metrics().empty();
  nvidia::PmSampler sampler(api_, device_, std::move(narrow));
  if (!sets.empty()) {
    nvidia::PmSampler wide(api_, device_, std::move(sets.front()));
    Status status;
    accounted_cpu_ = thread_cpu_time();
    account(true);  // The time since the last run is saved up.
    do {
      turn_is_wide_ = is_watched_ = turns_.is_wide();
      interval_ =
          settings_.interval.value_or(is_watched_ ? kAutoInterval : kAutoIntervalBetweenWideTurns);
      status = sample_with(is_watched_ ? wide : sampler, stop);
    } while (status.ok() && !stop.raised() && !sink_.is_over());
    turn_is_wide_.reset();
    if (status.ok() || !std::exchange(is_watched_, false) || is_busy(status)) {
      return status;
    }
    // The wide set is blamed only if the narrow one works.
    UTILYZE_TRY(trial({}, stop));
    allows_wide_ = false;
    leave_out({"The wide set of counters"}, status);
    sink_.lost(has_sampled_ ? std::nullopt : std::optional<std::uint64_t>(0));
  }
  interval_ = settings_.interval.value_or(kAutoInterval);
  return sample_with(sampler, stop);
}

// Holds the counters for one turn.
Status DeviceSampler::sample_with(nvidia::PmSampler& sampler, const Signal& stop) {
  Status status = claim(sampler, interval_, stop);
  log(LogLevel::kDebug, "GPU " + std::to_string(device_) + " is sampled every " +
                            std::to_string(interval_.count() / 1000) + " us for " +
                            std::to_string(sampler.metrics().size()) + " metrics");
  while (status.ok()) {
    if (status = sample_while_wanted(sampler, stop); status.ok()) {
      rest(stop);
    }
    if (!status.ok() || !goes_on(stop)) {
      break;
    }
    status = sampler.resume();
  }
  sampler.release();
  return status;
}

Status DeviceSampler::sample_while_wanted(nvidia::PmSampler& sampler, const Signal& stop) {
  SampleStream stream(sampler, interval_, clock_, sink_);
  SampleRateCheck rate(interval_);
  // The first sample is discarded, and the last is whole only once its interval is over.
  const auto one_sample = std::min<Clock::duration>(interval_ * 3 / 2, 20ms);
  std::this_thread::sleep_for(one_sample);
  if (!std::exchange(has_sampled_, true)) {
    renew_exit_handler();
    sink_.started(true);
  }
  sink_.resting(false);
  while (!stop.wait(stream.next_decode() - Clock::now()) && goes_on(stop) && sink_.wants_now()) {
    const Result<nvidia::DecodedSamples> decoded = stream.decode();
    UTILYZE_TRY(decoded.status());
    account(stream.gpu_works());
    if (is_watched_) {
      UTILYZE_TRY(rate.add(sampler, decoded->count));
    }
    if (decoded->overflow) {
      if (turn_is_wide_ == true) {
        turns_.spend_all();
      }
      UTILYZE_TRY(stream.restart());
      rate = SampleRateCheck(interval_);
    }
  }
  sink_.resting(!sink_.wants_now());
  std::this_thread::sleep_for(one_sample);
  return stream.drain();
}

// Decoding is most of the cost, so the sampler stops while nobody wants its samples.
void DeviceSampler::rest(const Signal& stop) {
  for (int look = 0; goes_on(stop) && !sink_.wants_now(); look = (look + 1) % kLooksPerMessage) {
    if (look == 0) {
      account(true);
      sink_.resting(true);
      sink_.samples({}, clock_.now());
    }
    stop.wait(kBetweenLooks);
  }
}

// Starts the sampler, trying again while the counters are busy: `utilyze top` gives them up once
// it sees a new process. The application does not wait for the retries, because the holder is
// more often another recording.
Status DeviceSampler::claim(nvidia::PmSampler& sampler, std::chrono::nanoseconds interval,
                            const Signal& stop) {
  Status status = sampler.start(interval);
  for (int attempt = 0; attempt < kMaxClaims && is_busy(status); ++attempt) {
    if (attempt == 0) {
      renew_exit_handler();
      sink_.started(false);
    }
    if (stop.wait(kBetweenClaims)) {
      break;
    }
    status = sampler.start(interval);
  }
  return status;
}

}  // namespace utilyze::capture
