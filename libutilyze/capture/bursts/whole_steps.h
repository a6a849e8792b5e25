// Finds the repeats in a stretch of launches, so that a burst can hold whole steps.
//
// The report's finder asks that steps have about as many launches, and is made for a whole run. In
// a few steps of varying length it settles for their layers. Here a step must hold nearly every
// kernel, whatever its length, and otherwise the burst goes on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace utilyze::capture {

inline constexpr std::size_t kMinStepsOfABurst = 3;

/// `launches` has a number for each launch that stands for its kernel. Gives the positions at which
/// its steps begin, and at which the last whole one ends; nothing if it has too few steps. A step
/// is the longest stretch that repeats with nearly all the kernels in it.
std::vector<std::size_t> step_boundaries(std::span<const std::uint64_t> launches);

}  // namespace utilyze::capture
