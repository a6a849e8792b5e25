// Matches the collectives of ranks that have no sequence numbers, by their order.
#pragma once

#include <vector>

#include "analysis/ranks/lanes.h"

namespace utilyze::analysis {

/// Gives a shift to each stretch that fits the longest track. A collective ends at the same moment
/// on all ranks, so a stretch fits if its ends are all about the same distance from that track's,
/// whatever the distance is.
void align_by_order(std::vector<Track>& tracks);

}  // namespace utilyze::analysis
