// PM Sampling from our own process, for GPUs that have no GPM: a thread that runs a YieldingSampler
// for each GPU that is asked for.
#pragma once

#include <memory>

#include "base/pinned.h"
#include "live/snapshot.h"
#include "nvidia/nvml/gpu.h"

namespace utilyze::live {

class PmSource : Pinned {
 public:
  PmSource();
  ~PmSource();

  /// The mean since the last call. The first call for a GPU asks for its sampler.
  Result<Readings> read(const nvml::Gpu& gpu);

  /// The GPU's counters are no longer wanted.
  void release(const nvml::Gpu& gpu);

  /// Gives every sampler back before it returns. A later read() starts again.
  void release_all();

  /// Whether a GPU that was asked for has neither samples nor a reason yet.
  [[nodiscard]] bool starting() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace utilyze::live
