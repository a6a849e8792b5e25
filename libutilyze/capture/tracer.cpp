#include "capture/tracer.h"

#include <unistd.h>

#include <cstdlib>

#include "base/error_codes.h"
#include "base/log.h"
#include "capture/core/exit_order.h"
#include "nvidia/activity.h"
#include "nvidia/device.h"
#include "nvidia/nvtx_payloads.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {

Tracer::Tracer(const Settings& settings, Recorder& recorder, Hooks hooks)
    : settings_(settings), recorder_(recorder), hooks_(std::move(hooks)), pid_(getpid()) {}

Time Tracer::now() const { return collectors() != nullptr ? collectors()->clock.now() : wall_ns(); }

bool Tracer::is_of_this_process() const { return getpid() == pid_; }

bool Tracer::listening() const { return attached_ && is_of_this_process(); }

bool Tracer::load() {
  if (collectors() != nullptr) {
    return true;
  }
  Result<nvidia::Api> api = nvidia::load_api(settings_.cupti);
  if (!api.ok()) {
    recorder_.mark_incomplete();
    const char* remedy =
        api.status().is(kDriverFailure)
            ? "Run on a machine with NVIDIA's driver."
            : "Install CUPTI 12.6 to 13.x (it comes with the CUDA toolkit and with PyTorch), "
              "and put it on LD_LIBRARY_PATH or name the file in UTILYZE_CUPTI.";
    recorder_.notice({source::kActivity, "no_cupti",
                      "Nothing is recorded: " + api.status().message() + ".", remedy});
    return false;
  }
  log(LogLevel::kDebug,
      "using " + api->cupti_path + ", API version " + std::to_string(api->version));
  collectors_ = new Collectors(std::move(*api), settings_, recorder_, window, frames, [this] {
    tell_collectors(&Collector::tick);
    hooks_.tick();
  });
  return true;
}

Status Tracer::subscribe() {
  Collectors& parts = *collectors();
  // If another tool is the subscriber, this must be our last call: that tool owns the buffers too.
  if (!parts.subscriber.is_subscribed()) {
    UTILYZE_TRY(parts.subscriber.subscribe(*this, parts.launch_hooks));
  }
  if (!std::exchange(has_attached_, true)) {
    parts.clock.start();
  }
  return {};
}

Status Tracer::look(bool is_fresh) {
  is_resting_ = true;
  only_looks_ = is_fresh;
  UTILYZE_TRY(subscribe());
  attached_ = true;
  return collectors()->subscriber.watch_graphs();
}

void Tracer::begin_outside() {
  is_outside_ = true;
  for (Collector* collector : active()) {
    log(LogLevel::kDebug, collector->start().message());
  }
  is_resting_ = false;
}

Status Tracer::attach() {
  Collectors& parts = *collectors();
  only_looks_ = is_outside_ = false;
  UTILYZE_TRY(subscribe());
  if (settings_.is_on_demand()) {
    UTILYZE_TRY(parts.prepare_burst());
  } else if (std::getenv("NVTX_INJECTION64_PATH") != nullptr) {
    nvidia::use_system_thread_ids(parts.api);
  }
  if (settings_.counters == CounterMode::kStalls) {
    log(LogLevel::kDebug, parts.subscriber.watch_modules().message());
  }
  for (Collector* collector : parts.list) {
    UTILYZE_TRY(collector->start());
  }
  is_resting_ = false;
  attached_ = true;
  return {};
}

void Tracer::set_recording(bool on) {
  if (attached_ || is_outside_) {
    tell_collectors(&Collector::set_recording, on);
    log(LogLevel::kDebug, on ? "recording is on" : "recording is off");
  }
}

void Tracer::rest() {
  is_resting_ = true;
  std::ranges::for_each(active(), &Collector::rest);
  for (CUcontext context : collectors()->contexts.all()) {
    collectors()->contexts.remove(context);
  }
}

// CUPTI is not finalised, because that can deadlock against the host's other threads.
void Tracer::finish() const {
  if (Collectors* parts = collectors()) {
    std::ranges::for_each(parts->list, &Collector::finish);
    parts->sampled_outside.finish();
    parts->threads.finish();
  }
}

void Tracer::context_created(CUcontext context, DeviceId device) {
  log(LogLevel::kDebug, "context created on GPU " + std::to_string(device));
  if (!is_resting_) {
    add_context(collectors()->contexts.add(context, device));
  }
}

void Tracer::adopt_contexts() {
  if (!listening() && !is_outside_) {
    return;
  }
  Collectors& parts = *collectors();
  std::map<CUcontext, DeviceId> contexts = nvidia::existing_contexts(parts.api);
  for (CUcontext context : parts.launch_watch.contexts()) {
    if (DeviceId device = 0; parts.api.cuptiGetDeviceId(context, &device).ok()) {
      contexts.try_emplace(context, device);
    }
  }
  std::erase_if(contexts, [&](const auto& entry) { return parts.contexts.contains(entry.first); });
  for (const auto& [context, device] : contexts) {
    context_requested(device);  // All samplers start side by side.
  }
  for (const auto& [context, device] : contexts) {
    NewContext adopted = parts.contexts.add(context, device);
    adopted.is_adopted = true;
    add_context(adopted);
  }
}

void Tracer::add_context(const NewContext& created) {
  tell_collectors(&Collector::context_created, created);
  if (created.is_first_on_device) {
    renew_exit_handler();
  }
  log(LogLevel::kDebug, "the application goes on");
}

void Tracer::context_ending(CUcontext context) {
  collectors()->launch_watch.forget(context);
  if (is_resting_ || is_outside_) {
    collectors()->detacher.rule_out();  // It would wait for this context.
  }
  tell_collectors(&Collector::context_ending, collectors()->contexts.remove(context));
}

void Tracer::records_due() {
  if (collectors()->activity.is_running()) {
    collectors()->activity.drain();
  }
}

void Tracer::graph_used() {
  collectors()->has_seen_graph = true;
  if (!only_looks_) {
    collectors()->detacher.rule_out();
  }
}

void Tracer::cupti_state(CUptiResult result, std::string_view message, bool fatal) {
  const std::string text = std::string(message) + " (error " + std::to_string(result) + ")";
  if (fatal) {
    attached_ = false;
    recorder_.mark_incomplete();
    recorder_.notice({source::kActivity, "cupti_fatal", "CUPTI shut itself down: " + text + "."});
  } else {
    recorder_.notice({source::kActivity, "cupti_warning", "CUPTI warns: " + text + "."}, true);
  }
}

bool Tracer::attach_nvtx(void* get_export_table, bool version2, bool cuda_started) {
  // Once NVTX calls CUPTI, it always does, and CUPTI could not be left alone or detached.
  if (!listening() || settings_.is_on_demand()) {
    return false;
  }
  const nvidia::Api& api = collectors()->api;
  if (api.version == nvidia::kCupti13u0 && !cuda_started) {
    recorder_.notice(
        {source::kNvtx, "cupti_too_old",
         "Some NVTX ranges are not recorded: CUPTI 13.0 crashes if NVTX starts before CUDA.",
         "Use CUPTI 13.0 update 1 or later."});
    return false;
  }
  nvidia::use_system_thread_ids(api);  // The application may have set the variable late.
  collectors()->kinds.add(nvidia::ActivityGroup::kMarkers);
  const Status attached = (version2 ? api.nvtx_initialize2 : api.nvtx_initialize)(get_export_table);
  if (attached.ok()) {
    collectors()->calls.enable();
    if (version2) {
      nvidia::note_range_functions(get_export_table);
    }
  } else {
    recorder_.failure(source::kNvtx, "NVTX ranges are not recorded", attached);
  }
  return attached.ok();
}

}  // namespace utilyze::capture
