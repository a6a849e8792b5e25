// What is measured of any piece of work, or of any group of pieces.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "profile/counter_sums.h"
#include "profile/limits.h"
#include "profile/merging.h"

namespace utilyze {

struct Measures {
  std::uint64_t kernel_count = 0;
  std::uint64_t kernel_ns = 0;    ///< Without what launches waited for their predecessor.
  std::uint64_t recorded_ns = 0;  ///< With that.
  // Of the recorded time: what the samples cannot tell from its neighbours, and what was solved
  // together with other shapes.
  std::uint64_t inseparable_ns = 0;
  std::uint64_t pooled_ns = 0;
  std::uint64_t transfer_count = 0;
  std::uint64_t transfer_ns = 0;
  std::uint64_t loading_ns = 0;   ///< Of the transfers: start-up's.
  std::uint64_t backward_ns = 0;  ///< Of the GPU's time: what autograd launched.
  std::uint64_t idle_ns = 0;
  std::uint64_t startup_idle_ns = 0;  ///< Of the idle time.
  std::uint64_t peak_bytes = 0;       ///< What it held when each GPU's memory was at its peak.
  std::uint64_t startup_ns = 0;       ///< Of the kernels' time.
  std::uint64_t call_count = 0;       ///< Of its operators.
  /// The kernels' time by what limits them. The first is the time for which that is unknown.
  std::array<std::uint64_t, 1 + enum_names(Bottleneck{}).size()> limited_ns{};
  PotentialSavings savings{};
  CounterSums counter_sums{};

  void add(const Measures& more) {
    add_members(*this, more, &Measures::kernel_count, &Measures::kernel_ns, &Measures::recorded_ns,
                &Measures::inseparable_ns, &Measures::pooled_ns, &Measures::transfer_count,
                &Measures::transfer_ns, &Measures::loading_ns, &Measures::backward_ns,
                &Measures::idle_ns, &Measures::startup_idle_ns, &Measures::peak_bytes,
                &Measures::startup_ns, &Measures::call_count);
    for (std::size_t place = 0; place < limited_ns.size(); ++place) {
      add_to(limited_ns.at(place), more.limited_ns.at(place));
    }
    savings.add(more.savings);
    counter_sums.add(more.counter_sums);
  }
  /// A kernel too short for the clock still has its limit.
  void add_limit(std::optional<Bottleneck> limit, std::uint64_t ns) {
    add_to(limited_ns.at(limit ? 1 + static_cast<std::size_t>(*limit) : 0),
           std::max<std::uint64_t>(ns, 1));
  }

  /// The limit that holds for most of the kernels' time.
  [[nodiscard]] std::optional<Bottleneck> main_limit() const {
    const auto place = std::ranges::max_element(limited_ns) - limited_ns.begin();
    return place == 0 ? std::nullopt : std::optional(static_cast<Bottleneck>(place - 1));
  }
  [[nodiscard]] std::uint64_t gpu_ns() const { return kernel_ns + transfer_ns; }
  [[nodiscard]] std::uint64_t steady_gpu_ns() const {
    return gpu_ns() - std::min(startup_ns + loading_ns, gpu_ns());
  }
  [[nodiscard]] std::uint64_t steady_idle_ns() const {
    return idle_ns - std::min(startup_idle_ns, idle_ns);
  }
};

}  // namespace utilyze
