// What a kernel's counters say of its limit: the counter behind it, and its place under the roofs.
#pragma once

#include <optional>

#include "profile/device.h"
#include "profile/limits.h"

namespace utilyze {

struct NamedValue {
  const MetricInfo* metric = nullptr;
  Value value{};
};

/// Empty if no counter shows that limit, as for latency.
std::optional<NamedValue> counter_behind(std::optional<Bottleneck> limit, const Counters& counters);

/// Both roofs are at 100% of their unit's peak, so intensity is relative to the ridge.
struct Roofline {
  NamedValue compute{};  ///< The busiest arithmetic unit.
  Value dram{};

  // What the two intervals allow. Empty where an interval reaches zero.
  [[nodiscard]] std::optional<double> least_intensity() const;
  [[nodiscard]] std::optional<double> most_intensity() const;
  /// Empty unless both counters are surely above zero.
  [[nodiscard]] std::optional<double> intensity() const;
};

/// Empty unless DRAM and an arithmetic unit were measured, and at least one of them was in use.
std::optional<Roofline> roofline_of(const Counters& counters);

}  // namespace utilyze
