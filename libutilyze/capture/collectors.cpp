#include "capture/collectors.h"

#include <utility>

#include "base/log.h"
#include "trace/metrics.h"

namespace utilyze::capture {

Collectors::Collectors(nvidia::Api loaded, const Settings& settings, Recorder& recorder,
                       const Window& window, FrameTable& frames, std::function<void()> on_tick)
    : api(std::move(loaded)),
      clock(api),
      subscriber(api),
      launch_hooks(subscriber),
      work_stacks(frames),
      burst(clock.now()),
      launch_watch(settings.communication),
      detacher(api, clock, subscriber),
      shared{api, clock, settings, recorder, window, launch_hooks, kernels},
      devices(shared),
      kinds(shared),
      takeover(shared, kinds, lent_buffers, [this] { return activity.register_buffers(); }),
      exact(shared, join),
      sampled(shared, contexts, {settings.interval, settings.metrics},
              settings.sampler_in_host || !settings.has_tight_budget()),
      stalls(shared, frames, [this](DeviceId device) { return sampled.are_counters_free(device); }),
      clocks(shared),
      collectives(shared),
      local_memory(shared),
      activity(shared, lent_buffers, takeover, kinds.can_stop_kernels(),
               settings.counters == CounterMode::kExact ? &join : nullptr, work_stacks,
               local_memory, collectives, settings.is_on_demand() ? &burst : nullptr,
               std::move(on_tick)),
      calls(shared),
      stacks(shared, work_stacks),
      pacer([this] { return activity.starved(); },
            [this](bool on) {
              log(LogLevel::kDebug, on ? "pacing launches" : "no longer pacing launches");
              log(LogLevel::kDebug,
                  (on ? launch_hooks.enable(pacer, {}) : launch_hooks.disable(pacer)).message());
            }),
      sampled_outside(shared, contexts, {settings.interval, {std::string(metric::kEngineBusy)}},
                      false),
      threads(shared, frames) {
  const auto add = [this](Collector& collector, bool wanted = true) {
    if (wanted) {
      list.push_back(&collector);
    }
  };
  add(devices);
  add(takeover);
  add(kinds);
  add(exact, settings.counters == CounterMode::kExact);
  add(sampled, settings.counters == CounterMode::kSampled);
  add(stalls, settings.counters == CounterMode::kStalls);
  // After the sampler, because starting NVML would hold the sampler up inside the driver.
  add(clocks, settings.clocks);
  // After the counters, so that the last flush includes the kernels that they waited for.
  add(activity);
  add(local_memory);
  add(calls);
  add(collectives);
  add(stacks, settings.stacks != StackMode::kOff);
  add(pacer, settings.counters != CounterMode::kOff);

  outside_list = {&devices, &sampled_outside, &clocks, &threads};
  std::erase_if(outside_list, [&](const Collector* collector) {
    return (collector == &sampled_outside && settings.counters == CounterMode::kOff) ||
           (collector == &clocks && !settings.clocks) ||
           (collector == &threads && settings.stacks == StackMode::kOff);
  });

  // The pacer sleeps before a call's time is noted, and a range opens just before its launch.
  launch_hooks.add(pacer);
  launch_hooks.add(launch_watch);
  launch_hooks.add(local_memory);
  launch_hooks.add(stacks);
  launch_hooks.add(calls);
  launch_hooks.add(collectives);
  launch_hooks.add(stalls);
  launch_hooks.add(exact);
}

// A tool may take the records without subscribing. It then replaces CUPTI's clock, and only that
// makes it worth asking, which turns serial tracing on for a moment.
Status Collectors::prepare_burst() {
  clock.synchronise();
  if (clock.replacements() > 0 && !activity.is_running() && kinds.may_be_tracing_kernels()) {
    return Status::error("another tool is tracing kernels",
                         cupti_code(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED));
  }
  UTILYZE_TRY(subscriber.watch_graphs());
  return launch_hooks.enable(launch_watch, {});
}

void Collectors::end_burst() {
  static_cast<void>(launch_hooks.disable(launch_watch));
  launch_watch.clear();
}

}  // namespace utilyze::capture
