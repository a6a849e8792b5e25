// Amounts by call stack.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include "profile/contexts.h"

namespace utilyze::analysis {

/// Nanoseconds or bytes.
using StackSums = absl::flat_hash_map<StackId, std::uint64_t>;

}  // namespace utilyze::analysis
