// Decides which of a process's loops are its steps, and what to call them. docs/steps.md has the
// rules.
#pragma once

#include <span>
#include <vector>

#include "analysis/steps/candidates.h"
#include "profile/steps.h"

namespace utilyze::analysis {

struct Loop {
  Candidate marks;
  LoopKind kind = LoopKind::kStep;
  const Recurrence* outer = nullptr;  ///< The loop around it, if that is one of the chosen.
};

/// The main loop comes first. `ranges` marks the NVTX ranges that are named like steps.
std::vector<Loop> choose_loops(std::span<const KernelHistory> kernels, const Recurrence& ranges,
                               const Moment& end);

}  // namespace utilyze::analysis
