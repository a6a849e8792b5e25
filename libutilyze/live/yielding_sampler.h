// One GPU's PM sampler, held only while it is in nobody's way.
//
// A GPU has one sampler, and a recording that finds it taken goes without counters for good. So the
// sampler is held only while the GPU has processes, all of which are known not to need it, and it
// is given back as soon as another process arrives, or one of them begins a burst.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/error_codes.h"
#include "base/worker.h"
#include "live/proc.h"
#include "live/snapshot.h"
#include "nvidia/counters/own_cuda.h"
#include "nvidia/counters/pm_sampler.h"
#include "nvidia/counters/sample_clock.h"
#include "nvidia/nvml/gpu.h"

namespace utilyze::live {

/// CUDA and CUPTI, which are loaded only once a GPU is to be sampled.
struct SamplingLibraries {
  std::optional<Result<nvidia::OwnCuda>> cuda;
  std::optional<Result<nvidia::Api>> api;
};

inline Status sampler_is_starting() {
  return Status::error("the sampler is starting", kNotReadyYet);
}

/// Use it from one thread.
class YieldingSampler {
 public:
  /// It calls `before_long_call` when it is about to keep the thread for up to a second.
  YieldingSampler(nvml::Gpu gpu, SamplingLibraries& libraries,
                  std::function<void()> before_long_call)
      : gpu_(std::move(gpu)),
        libraries_(libraries),
        before_long_call_(std::move(before_long_call)) {}

  /// Takes the sampler, keeps it or gives it back, and returns the new samples, if any. Call it
  /// several times a second.
  Result<SampleMeans> step();

  /// The next step will be late, so it gives back a sampler that a burst may want before then.
  void make_way();

 private:
  Status check_processes();
  Status prepare();
  Status start();
  Result<SampleMeans> decode();
  Status give_up(Status reason, Clock::duration pause);

  nvml::Gpu gpu_;
  SamplingLibraries& libraries_;
  std::function<void()> before_long_call_;
  std::optional<std::map<std::uint32_t, LibraryWatch>> processes_;
  std::optional<nvidia::PmSampler> sampler_;
  std::optional<nvidia::SampleClock> clock_;  // Present while the sampler runs.
  Clock::time_point decoded_at_;
  Clock::time_point sampled_at_;
  Clock::time_point retry_at_;
  Status waiting_because_;
};

}  // namespace utilyze::live
