// Decides which of CUPTI's activity kinds are enabled at each moment.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>

#include "capture/core/record_source.h"
#include "nvidia/activity.h"

namespace utilyze::capture {

/// Kinds stay enabled at exit, because disabling them can deadlock against the host's threads.
class ActivityKinds final : public RecordSource {
 public:
  using RecordSource::RecordSource;

  void context_requested(DeviceId device) override;
  void context_created(const NewContext& created) override;
  void set_recording(bool on) override;

  /// If not, kernels are traced outside the window too, and their records must be filtered. CUPTI
  /// refuses to enable them while PC sampling runs.
  [[nodiscard]] bool can_stop_kernels() const {
    return settings_.counters != CounterMode::kStalls &&
           nvidia::can_disable(api_, nvidia::ActivityGroup::kKernels);
  }

  /// From now on the group is enabled whenever recording is on.
  void add(nvidia::ActivityGroup group);

  /// Peer copies slow graphs down, so they are not traced until there can be any: with a second
  /// GPU, a second context, or memory of another process.
  void add_peer_copies();

  /// Only a context's record tells how many SMs a green context has.
  void add_green_contexts();

  /// Between these two calls the kinds belong to another tool, and are left as they are.
  void suspend();
  void resume();

  /// Whether kernel records, which we enabled, are now disabled.
  bool were_disabled_by_another_tool();

  /// Whether any tool has kernel records enabled. True if CUPTI gives no way to tell.
  bool may_be_tracing_kernels();

 private:
  bool enable(nvidia::ActivityGroup group);
  void apply();
  void note_kernels_enabled();

  std::atomic<bool> unified_memory_tried_ = false;
  std::atomic<bool> has_peer_copies_ = false;

  std::mutex mutex_;  // Held while CUPTI switches kinds.
  std::set<nvidia::ActivityGroup> groups_{nvidia::ActivityGroup::kKernels,
                                          nvidia::ActivityGroup::kTransfers};
  bool recording_ = false;
  bool green_contexts_tried_ = false;
  bool suspended_ = false;
  bool kernels_enabled_ = false;
  std::optional<bool> can_query_kernels_;  // Known once kernel records have been enabled.
};

}  // namespace utilyze::capture
