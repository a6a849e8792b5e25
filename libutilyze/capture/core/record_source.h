// The base of the collectors that write records.
#pragma once

#include "capture/core/collector.h"
#include "capture/core/launch_hooks.h"
#include "capture/core/recorder.h"
#include "capture/core/window.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

class RecordSource : public Collector {
 public:
  struct Shared {
    const nvidia::Api& api;
    nvidia::TraceClock& clock;
    const Settings& settings;
    Recorder& recorder;
    const Window& window;
    LaunchHooks& hooks;
  };

  explicit RecordSource(const Shared& shared)
      : api_(shared.api),
        clock_(shared.clock),
        settings_(shared.settings),
        recorder_(shared.recorder),
        window_(shared.window),
        hooks_(shared.hooks) {}

 protected:
  const nvidia::Api& api_;
  nvidia::TraceClock& clock_;
  const Settings& settings_;
  Recorder& recorder_;
  const Window& window_;
  LaunchHooks& hooks_;
};

}  // namespace utilyze::capture
