// The vendor calls of one context's Range Profiler session: user ranges, one pass, no replay.
// Unlike automatic ranges, these leave the kernels' activity timestamps intact. Not thread-safe.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/pinned.h"
#include "nvidia/counters/metric_set.h"

namespace utilyze::nvidia {

/// CUPTI runs a kernel of its own in each range, under the measured launch's correlation id.
bool is_profiler_kernel(std::string_view name);

class RangeProfiler : Pinned {
 public:
  static constexpr std::size_t kCapacity = 100;

  /// `metrics` must outlive the profiler.
  RangeProfiler(const Api& api, CUcontext context, MetricSet& metrics);
  /// Gives the counters back.
  ~RangeProfiler();

  /// Opens a range. Earlier work that is still running would count towards it.
  Status push();
  Status pop();

  /// The values of each range since the last call, in order. Synchronises the context. If CUPTI
  /// dropped any, none can be matched to its launch and the list is empty.
  Result<std::vector<std::vector<double>>> collect();

  [[nodiscard]] CUcontext context() const { return context_; }

 private:
  [[nodiscard]] auto session_params(auto last_field) const {
    auto params = params_up_to(last_field);
    params.pRangeProfilerObject = session_;
    return params;
  }
  Status enable();
  Status start_pass();
  Status stop_pass();

  const Api& api_;
  CUcontext context_;
  MetricSet& metrics_;
  CUpti_RangeProfiler_Object* session_ = nullptr;
  std::vector<std::uint8_t> image_;
  bool in_pass_ = false;
  std::size_t ranges_ = 0;
};

}  // namespace utilyze::nvidia
