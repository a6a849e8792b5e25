// Divides a GPU's idle time among the places of the thread that drives it.
#pragma once

#include <span>
#include <vector>

#include "analysis/outside/gpu_timeline.h"
#include "analysis/outside/thread_span.h"
#include "analysis/stacks/stack_table.h"

namespace utilyze::analysis {

/// Each place gets the idle time of the readings that it overlaps. That needs two corrections.
///
/// A line that waits for the GPU shares its last reading with the gap that follows, so it passes
/// that part on. And NVML's readings are far longer than a line runs. Their idle time goes first to
/// the places that are likeliest to leave the GPU idle, up to the time that was spent there.
class IdleSplit {
 public:
  struct Idle {
    double all = 0;
    double launching = 0;  ///< Of that: the host was launching work, but too slowly.
  };

  /// All arguments must outlive it. The spans are in order and apart.
  IdleSplit(const GpuTimeline& gpu, std::span<const ThreadSpan> spans, const Stacks& stacks,
            const StackTable& table, bool is_coarse);

  /// Of the span with that index.
  [[nodiscard]] Idle of(std::size_t span) const { return of(span, spans_[span].end); }
  /// Of all time before then.
  [[nodiscard]] Idle until(Time time) const;

 private:
  /// In the order in which they take the idle time of coarse readings.
  enum class Kind : std::uint8_t {
    kHost,       ///< Python runs, or waits for something other than the GPU.
    kNative,     ///< A call without the GIL, which may compute or may wait for the GPU.
    kLaunching,  ///< Within a model, its backward pass or an optimiser.
    kWaiting,    ///< A function that is known to wait for the GPU.
  };

  struct Place {
    Kind kind = Kind::kHost;
    bool may_wait = false;  // For the GPU.
    GpuTimeline::Sums sums{};
    // Its idle time is these multiples of the empty and the mixed readings', and of its own time.
    double of_empty = 1;
    double of_mixed = 1;
    double of_time = 0;
  };

  static Kind kind_of(const ThreadSpan& span, const Stacks& stacks, const StackTable& table);
  void pass_on_from_waits();
  [[nodiscard]] double chance_of_idle(std::uint32_t place) const;
  void fill_likeliest();
  [[nodiscard]] Idle of(std::size_t span, Time until) const;

  const GpuTimeline& gpu_;
  std::span<const ThreadSpan> spans_;
  bool is_coarse_;
  std::vector<Place> places_;
  std::vector<std::uint32_t> place_of_;  // By span.
  GpuTimeline::Sums all_;
  bool often_waits_ = false;
  std::vector<Idle> before_{Idle{}};  // Each span, and the end.
};

/// Whether the stack is within a model, its backward pass or an optimiser.
bool is_launching(StackId stack, const StackTable& table);

}  // namespace utilyze::analysis
