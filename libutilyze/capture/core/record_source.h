// The base of the collectors that write records.
#pragma once

#include "capture/core/collector.h"
#include "capture/core/kernel_catalog.h"
#include "capture/core/launch_hooks.h"
#include "capture/core/recorder.h"
#include "capture/core/window.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

/// What each of them has as members.
struct Shared {
  const nvidia::Api& api_;
  nvidia::TraceClock& clock_;
  const Settings& settings_;
  Recorder& recorder_;
  const Window& window_;
  LaunchHooks& hooks_;
  KernelCatalog& kernels_;
};

class RecordSource : public Collector, protected Shared {
 public:
  explicit RecordSource(const Shared& shared) : Shared(shared) {}
};

}  // namespace utilyze::capture
