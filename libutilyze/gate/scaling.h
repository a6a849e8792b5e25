// Makes runs of different lengths comparable.
#pragma once

#include <span>

#include "gate/run.h"

namespace utilyze::gate {

/// Scales `run` to the length of `reference`: each kernel that both have to the same number of
/// launches, and all else by the mean of those factors.
void stretch_to(const Run& reference, Run& run);

/// Scales `run` to the number of steps of `reference`. Both must have steps. A run's set-up does
/// not grow with its steps, so an amount that some share of set-up would make equal is taken to be
/// equal.
void scale_to_steps(const Run& reference, Run& run);

/// Scales `run` to the length of `reference`, where either is only a sample of its job. Most
/// kernels then differ by one factor, and what differs by another was launched more or less often.
void scale_sample(const Run& reference, Run& run);

/// Leaves out the kernels that are too rare for every sample to catch, as those of set-up are.
void drop_rare_kernels(std::span<Run> runs);

}  // namespace utilyze::gate
