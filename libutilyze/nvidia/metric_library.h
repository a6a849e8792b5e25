// NVIDIA's metric library, libnvperf_host, which CUPTI loads when its profiler starts.
//
// Its constructors fill about 100 MB of static tables, two thirds of them with whole pages of
// zeros. Such a page reads the same after it has been given back to the system.
#pragma once

#include <cstddef>
#include <span>

#include "nvidia/api.h"

namespace utilyze::nvidia {

/// Loads the copy beside CUPTI and gives its zero pages back. Call it before the profiler starts:
/// only then does nothing else write to them, unless the host starts a profiler of its own in
/// those milliseconds. A copy that is already loaded is left alone.
void load_metric_library(const Api& api);

/// Gives back the resident pages within `memory` that hold only zeros, and returns their bytes.
/// The memory must be private and anonymous, and nobody may write to it meanwhile.
std::size_t release_zero_pages(std::span<std::byte> memory);

}  // namespace utilyze::nvidia
