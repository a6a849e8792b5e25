// The loops that a process's stacks show. docs/steps.md has the rules.
#pragma once

#include <span>
#include <vector>

#include "analysis/steps/call_tree.h"
#include "analysis/steps/loop.h"

namespace utilyze::analysis {

/// The main loop comes first.
std::vector<Loop> loops_in_stacks(const CallTree& tree, std::span<const KernelHistory> kernels);

}  // namespace utilyze::analysis
