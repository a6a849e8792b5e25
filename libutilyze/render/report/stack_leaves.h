// All of a report's GPU time and idle time as the leaves of its stacks, for flame graphs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/report.h"

namespace utilyze::render {

struct StackLeaf {
  StackId stack = 0;
  std::string name{};  ///< A kernel's short name, or words in square brackets.
  std::uint64_t ns = 0;
  std::uint64_t count = 0;
  /// The busiest counted unit's percentage of its peak, weighted by the time if it is known.
  Mean use_pct{};
  bool is_idle = false;
  std::uint64_t startup_ns = 0;  ///< Of idle time.
  std::string operation{};       ///< The operator that lies between the stack and the leaf, if any.
};

/// What has no stack is listed too, so the leaves add up to the report's times.
std::vector<StackLeaf> stack_leaves(const Report& report);

/// From the inside out.
std::vector<SourceLine> callers_of(const Report& report, const StackLeaf& leaf);

/// "forward (model.py:41)".
std::string frame_label(const Lines& lines, const SourceLine& at);

}  // namespace utilyze::render
