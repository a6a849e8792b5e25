// Samples one device's counters, on the calling thread.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/worker.h"
#include "capture/sampled/decode_budget.h"
#include "capture/sampled/sample_sink.h"
#include "nvidia/counters/metric_choice.h"
#include "nvidia/counters/pm_sampler.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

/// A change of sets leaves a gap of 0.2 s or more, so one set serves for the whole run. It gives
/// way to a cheaper one only if it fails, or is decoded more slowly than it comes.
///
/// A user's metric can be accepted by CUPTI and still stop the samples from coming, as NVLink
/// metrics do in a virtual machine. So such metrics get a trial first, and are watched afterwards.
class DeviceSampler {
 public:
  DeviceSampler(const nvidia::Api& api, nvidia::TraceClock& clock, SamplerSettings settings,
                SampleSink& sink, DeviceId device);

  /// Samples until `stop` is raised or recording is over. A failure becomes a notice.
  void run(const Signal& stop);

 private:
  using Names = std::vector<std::string>;

  Status sample(const Signal& stop);
  Result<nvidia::MetricSet> choose(const Names& user_metrics);
  Result<nvidia::MetricSet> first_set(const Signal& stop);
  Result<Names> working_metrics(const Names& user_metrics, const Signal& stop);
  Status trial(const Names& user_metrics, const Signal& stop);
  Status sample_with(nvidia::PmSampler& sampler, const Signal& stop);
  Status sample_while_wanted(nvidia::PmSampler& sampler, const Signal& stop);
  void keep_to_budget(nvidia::PmSampler& sampler);
  void rest(const Signal& stop);
  Status claim(nvidia::PmSampler& sampler, std::chrono::nanoseconds interval, const Signal& stop);
  [[nodiscard]] bool goes_on(const Signal& stop) const;
  void leave_out(const Names& metrics, const Status& cause);

  const nvidia::Api& api_;
  nvidia::TraceClock& clock_;
  SamplerSettings settings_;
  SampleSink& sink_;
  DeviceId device_;
  std::chrono::nanoseconds interval_;
  DecodeBudget budget_{Clock::now()};
  bool has_sampled_ = false;
  bool can_fall_back_ = false;
  std::vector<Status> failures_;  // Of each set that has given way, which later runs skip.
};

}  // namespace utilyze::capture
