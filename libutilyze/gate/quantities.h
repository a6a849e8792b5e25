// What a budget can set limits on.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "gate/run.h"

namespace utilyze::gate {

/// A plain figure, or a counter with its source and its interval.
struct Reading {
  Reading(double figure) : value(figure) {}
  Reading(const Value& of_counter) : value(of_counter.pct), counter(of_counter) {}

  double value;
  std::optional<Value> counter;
  bool is_part = false;                              ///< It is a total of only what was recorded.
  std::optional<std::pair<double, double>> between;  ///< It is only known to lie there.
};

struct Quantity {
  std::string_view name;
  bool is_percentage = false;
  // Null where it does not apply; they give nothing where it is unknown.
  std::function<std::optional<Reading>(const Run&)> of_run = nullptr;
  std::function<std::optional<Reading>(const KernelFigures&)> of_kernel = nullptr;
  bool is_total = false;  ///< It grows with the time that is recorded.
};

std::span<const Quantity> quantities();

}  // namespace utilyze::gate
