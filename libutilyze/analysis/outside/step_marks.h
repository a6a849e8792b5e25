// Makes the most of the instants at which passes of a loop were seen to begin. Each is late by up
// to `look_ns`, the distance between two looks.
#pragma once

#include <span>
#include <vector>

#include "profile/recording.h"

namespace utilyze::analysis {

/// From each mark to the next one, if that is in the same window.
std::vector<Extent> passes_between(std::span<const Time> marks, std::span<const Extent> windows);

std::vector<double> lengths_of(const std::vector<Extent>& passes);

/// Whether nearly all passes are as long as the median, as far as looks can tell.
bool are_even(const std::vector<Extent>& passes, double look_ns);

/// For marks of which looks saw only some. Empty unless their distances are whole multiples of one.
std::vector<Time> with_missed_marks(std::span<const Time> seen, std::span<const Extent> windows,
                                    double look_ns);

/// Passes that are too short to be timed one by one get the mean length of their neighbours, where
/// they differ by no more than looks explain.
void even_out(std::vector<Time>& marks, double look_ns);

}  // namespace utilyze::analysis
