// The process's use of CUPTI: it loads and attaches it, and passes its events on to the collectors.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

#include "capture/collectors.h"

namespace utilyze::capture {

/// Never destroyed: CUPTI and detached threads refer to it until the process is gone. Calls of
/// load(), attach(), look(), begin_outside() and rest() must not overlap.
class Tracer final : public nvidia::CallbackListener {
 public:
  struct Hooks {
    std::function<void()> tick;
    std::function<void(bool on)> profiler_switched;
  };

  Tracer(const Settings& settings, Recorder& recorder, Hooks hooks);

  /// Null until CUPTI is loaded.
  [[nodiscard]] Collectors* collectors() const { return collectors_; }
  [[nodiscard]] Time now() const;
  [[nodiscard]] bool is_of_this_process() const;

  /// Loads CUPTI, unless it is. If that fails, a notice says why.
  bool load();

  /// Subscribes and starts the collectors.
  Status attach();

  /// Only subscribes, to learn whether the program uses graphs. `is_fresh`: CUPTI has traced
  /// nothing since it was last detached, so a graph does not rule that out.
  Status look(bool is_fresh);

  /// Starts those collectors that need no CUPTI. It may come before or after the undoing of a look.
  void begin_outside();

  /// Takes in the contexts that were created before the attach.
  void adopt_contexts();

  /// For the controller, as the window opens or closes.
  void set_recording(bool on);

  /// Rests the collectors, and forgets the contexts. The subscription stays.
  void rest();

  /// Writes the collectors' last records.
  void finish() const;

  /// Hands an NVTX client to CUPTI. False if its ranges will not be recorded.
  bool attach_nvtx(void* get_export_table, bool version2, bool cuda_started);

  [[nodiscard]] bool listening() const override;
  void context_requested(DeviceId device) override {
    tell_collectors(&Collector::context_requested, device);
  }
  void context_created(CUcontext context, DeviceId device) override;
  void context_ending(CUcontext context) override;
  void records_due() override;
  void green_context_requested() override { collectors()->kinds.add_green_contexts(); }
  void memory_importing() override { collectors()->kinds.add_peer_copies(); }
  void module_loaded(std::string_view cubin) override { collectors()->stalls.module_loaded(cubin); }
  void module_unloading() override { collectors()->stalls.module_unloading(); }
  void graph_used() override;
  void graph_building(int captures) override { collectors()->detacher.graph_building(captures); }
  void wait_returned() override { collectors()->detacher.wait_returned(); }
  void profiler_switched(bool on) override { hooks_.profiler_switched(on); }
  void cupti_state(CUptiResult result, std::string_view message, bool fatal) override;

  Window window;
  FrameTable frames;

 private:
  /// Does nothing while the collectors rest.
  template <class Event, class... Arguments>
  void tell_collectors(Event event, const Arguments&... arguments) {
    if (!is_resting_) {
      for (Collector* collector : active()) {
        (collector->*event)(arguments...);
      }
    }
  }
  [[nodiscard]] const std::vector<Collector*>& active() const {
    return is_outside_ ? collectors()->outside_list : collectors()->list;
  }
  Status subscribe();
  void add_context(const NewContext& created);

  const Settings& settings_;
  Recorder& recorder_;
  Hooks hooks_;
  const pid_t pid_;
  std::atomic<Collectors*> collectors_ = nullptr;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> is_resting_ = false;
  std::atomic<bool> is_outside_ = false;
  std::atomic<bool> only_looks_ = false;
  bool has_attached_ = false;
};

}  // namespace utilyze::capture
