// What the importers of AMD's GPUs share: how such a GPU and its kernels are named in a trace.
#pragma once

#include <utilyze/records.h>

#include <string>
#include <string_view>

#include "trace/vocabulary.h"

namespace utilyze::import::amd {

/// A trace marks a GPU as AMD's by its name alone, which every stored form of a run keeps. So the
/// result begins with "AMD", and is "AMD GPU" for an unknown model.
std::string gpu_name(std::string_view model);

/// ROCm names a kernel by its descriptor, whose symbol ends in ".kd".
std::string_view kernel_name(std::string_view symbol);

/// HSA counts a grid in threads and a trace in blocks, of which the last may be partly filled.
Dim3 blocks_in(Dim3 threads, Dim3 block);

inline constexpr Notice kNoCounters{
    source::kCounters, "imported",
    "On AMD GPUs only times are analysed. How much of the GPU a kernel uses is unknown.",
    "ROCm Compute Profiler (rocprof-compute) measures that."};

}  // namespace utilyze::import::amd
