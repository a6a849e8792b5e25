// The unknowns of the sample equations, and the samples that they are solved from.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/counters/geometry.h"
#include "analysis/counters/normal_equations.h"
#include "profile/metric_table.h"

namespace utilyze::analysis {

struct SampleValues {
  Time start = 0;
  Time end = 0;
  MetricMask mask = 0;
  std::vector<double> values{};  ///< Of the metrics in the mask, in ascending order.

  [[nodiscard]] std::optional<double> value_of(std::size_t metric) const {
    return (mask & mask_of(metric)) != 0 ? std::optional(values[place_in(mask, metric)])
                                         : std::nullopt;
  }
};

/// The time that a launch's product takes at the tensor cores' rated peak. 0 if it is unknown.
struct TensorTime {
  double least_ns = 0;
  double padded_ns = 0;  ///< If it is computed in whole tiles.
};

/// A kernel shape, or one kind of copy or memset.
struct Subject {
  Geometry geometry;
  bool is_kernel = true;
  bool selected = true;
  /// Numbered from 0, and the same for the shapes that run one compiled kernel.
  std::uint32_t family = 0;
  bool lacks_matrix_instructions = false;             ///< As far as is known for certain.
  bool has_halves = false;                            ///< It computes on 16-bit numbers.
  std::vector<std::optional<std::uint32_t>> cells{};  ///< By class of duration, ascending.
  bool is_pooled = false;                             ///< It shares unknowns with other shapes.
};

/// A subject's launches of about one duration, which are taken to have one value. A persistent GEMM
/// has one shape for many sizes, which only their durations tell apart.
struct Cell {
  /// `scale` is the other's value over this one's.
  void add(const Cell& other, double scale = 1) {
    launches += other.launches;
    total_ns += other.total_ns;
    sampled_ns += other.sampled_ns;
    pure_ns += other.pure_ns;
    overlapped_ns += other.overlapped_ns;
    crowded_ns += other.crowded_ns;
    sized_ns += other.sized_ns;

    tensor.least_ns += other.tensor.least_ns / scale;
    tensor.padded_ns += other.tensor.padded_ns / scale;
  }

  std::uint32_t subject = 0;
  std::uint64_t launches = 0;
  double total_ns = 0;
  double sampled_ns = 0;
  double pure_ns = 0;        ///< That time, weighted by the share of each sample that it took.
  double overlapped_ns = 0;  ///< Of sampled_ns, while other work ran on the SMs.
  double crowded_ns = 0;  ///< That time, weighted by the share of the device that the other wanted.
  double sized_ns = 0;    ///< Of total_ns: the launches whose products are in `tensor`.
  TensorTime tensor{};
  std::optional<std::uint32_t> contour{};  ///< Its number, while it has one.
  /// Once the equations are short of room: the cell whose unknown stands for this one too, and this
  /// one's value over that one's.
  std::optional<Term> unknown{};
};

inline Cell sum_of_cells(const Subject& subject, const std::vector<Cell>& cells) {
  Cell sum;
  for (const std::optional<std::uint32_t>& cell : subject.cells) {
    if (cell) {
      sum.add(cells[*cell]);
    }
  }
  return sum;
}

}  // namespace utilyze::analysis
