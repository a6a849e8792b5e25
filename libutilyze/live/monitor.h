// The selected GPUs of this machine, as a series of snapshots.
#pragma once

#include <memory>

#include "base/error_codes.h"
#include "base/pinned.h"
#include "live/gpu_watch.h"
#include "live/snapshot.h"
#include "live/watch_options.h"

namespace utilyze::live {

/// Use it from one thread at a time. The executable must answer to kFollowTraceCommand.
class Monitor : Pinned {
 public:
  /// Fails with kNoSuchGpu if `options` name a GPU that is not here.
  static Result<std::unique_ptr<Monitor>> open(const WatchOptions& options);

  /// Most figures cover the time since the last call, so the first snapshot lacks them.
  Snapshot read();

  /// Whether a source is still starting, so that a later snapshot will say more.
  [[nodiscard]] bool starting() const { return pm_.starting(); }

  [[nodiscard]] const std::vector<nvml::Gpu>& gpus() const { return machine_.gpus; }

  /// Gives back any sampler that it holds, until the next read().
  void pause() { pm_.release_all(); }

 private:
  Monitor(WatchOptions options, nvml::Machine machine);

  WatchOptions options_;
  nvml::Machine machine_;
  std::string host_;
  ProcessTable table_{options_};
  PmSource pm_;
  std::vector<GpuWatch> gpus_;
};

}  // namespace utilyze::live
