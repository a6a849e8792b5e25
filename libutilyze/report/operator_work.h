// The arithmetic and the memory traffic that an operator's sizes imply.
#pragma once

#include <optional>
#include <string_view>

#include "profile/contexts.h"

namespace utilyze {

/// For one call. What has no formula, or lacks the sizes or types for it, is empty.
struct OperatorWork {
  std::optional<double> flops{};
  /// Each input read once, and each output written once.
  std::optional<double> bytes{};
  /// It multiplies matrices, convolves or attends. Only these count for a step or a layer.
  bool is_product = false;
  /// The share of the rated 16-bit peak that a FLOP takes: half for 8-bit numbers, and half where
  /// causal attention skips the products that `flops` counts by convention.
  double load = 1;
  /// For a product of two matrices of at most 16 bits, which one kernel computes on the tensor
  /// cores: how many times its FLOPs whole tiles may take. 0 for any other call.
  double padding = 0;
};

OperatorWork work_of(const Operator& call);

}  // namespace utilyze
