// Finds the ranks of processes that no launcher numbered.
#pragma once

#include <utilyze/reader.h>

#include <optional>

namespace utilyze::analysis {

/// torch.multiprocessing.spawn gives a rank only as an argument, but the largest group has it too.
/// Empty if the process has a rank already, or several in that group. Leaves the reader rewound.
std::optional<std::uint32_t> rank_in_largest_group(TraceReader& reader);

}  // namespace utilyze::analysis
