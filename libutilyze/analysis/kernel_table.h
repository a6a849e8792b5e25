// Merges the shapes of all devices into one row per kernel name.
#pragma once

#include <array>
#include <map>
#include <string_view>

#include <vector>

#include "analysis/counter_values.h"
#include "analysis/durations.h"

namespace utilyze::analysis {

class KernelTable {
 public:
  explicit KernelTable(std::size_t metric_count) : metric_count_(metric_count) {}

  /// The shape's name must outlive the table.
  void add(const Shape& shape, const Durations& durations, const Evidence& evidence);

  /// Kernels, and each one's shapes, by falling total time.
  [[nodiscard]] std::vector<KernelRow> rows() const;

 private:
  struct Launches {
    explicit Launches(std::size_t metric_count) : counters(metric_count) {}
    void add(const Durations& more, const Evidence& evidence);
    void summarise(LaunchSummary& out) const;

    Durations durations;
    CounterMix counters;
  };
  struct ShapeEntry {
    Shape shape;
    Launches launches;
  };
  /// Grid, block and shared memory.
  using ShapeKey = std::pair<std::array<std::uint32_t, 6>, std::optional<std::uint32_t>>;
  struct NameEntry {
    Launches launches;
    std::map<ShapeKey, ShapeEntry> shapes{};
  };

  std::size_t metric_count_;
  std::map<std::string_view, NameEntry> names_;
};

}  // namespace utilyze::analysis
