// The list of collectors, and the objects that they share. A new collector is added here.
#pragma once

#include <functional>
#include <vector>

#include "capture/activity/activity_collector.h"
#include "capture/activity/activity_kinds.h"
#include "capture/activity/device_collector.h"
#include "capture/activity/takeover_watch.h"
#include "capture/bursts/burst_work.h"
#include "capture/bursts/detacher.h"
#include "capture/bursts/launch_watch.h"
#include "capture/clocks/clock_collector.h"
#include "capture/core/context_table.h"
#include "capture/exact/exact_collector.h"
#include "capture/launches/call_log.h"
#include "capture/nccl/collective_collector.h"
#include "capture/sampled/launch_pacer.h"
#include "capture/sampled/sample_collector.h"
#include "capture/stacks/stack_collector.h"
#include "capture/stalls/stall_collector.h"
#include "capture/threads/thread_collector.h"
#include "nvidia/callbacks.h"
#include "nvidia/trace_clock.h"
#include "settings/settings.h"

namespace utilyze::capture {

/// Everything that exists only once CUPTI is loaded.
struct Collectors {
  /// `on_tick` is called on the thread that decodes activity buffers.
  Collectors(nvidia::Api loaded, const Settings& settings, Recorder& recorder, const Window& window,
             FrameTable& frames, std::function<void()> on_tick);

  /// On demand: watches for what would make detaching unsafe. Fails if another tool is tracing.
  Status prepare_burst();
  void end_burst();

  nvidia::Api api;
  nvidia::TraceClock clock;
  nvidia::Subscriber subscriber;
  LaunchHooks launch_hooks;
  ContextTable contexts;
  KernelCatalog kernels;
  MeasurementJoin join;
  LentBuffers lent_buffers;
  WorkStacks work_stacks;
  BurstWork burst;
  LaunchWatch launch_watch;
  Detacher detacher;
  std::atomic<bool> has_seen_graph = false;

  const Shared shared;
  DeviceCollector devices;
  ActivityKinds kinds;
  TakeoverWatch takeover;
  ExactCollector exact;
  SampleCollector sampled;
  StallCollector stalls;
  ClockCollector clocks;
  CollectiveCollector collectives;
  LocalMemory local_memory;
  ActivityCollector activity;
  CallLog calls;
  StackCollector stacks;
  LaunchPacer pacer;
  SampleCollector sampled_outside;
  ThreadCollector threads;

  /// The collectors that the settings ask for, in the order in which they get each event.
  std::vector<Collector*> list;
  /// The same for a burst that is taken from outside. None of these calls CUPTI.
  std::vector<Collector*> outside_list;
};

}  // namespace utilyze::capture
