// Makes the most of the instants at which passes of a loop were seen to begin. Each is late by up
// to `look_ns`, the distance between two looks.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "profile/recording.h"

namespace utilyze::analysis {

/// From each mark to the next one, if that is in the same window.
std::vector<Extent> passes_between(std::span<const Time> marks, std::span<const Extent> windows);

std::vector<double> lengths_of(const std::vector<Extent>& passes);

/// Whether nearly all passes are as long as the median, as far as looks can tell.
bool are_even(const std::vector<Extent>& passes, double look_ns);

/// For visits to a line, between which looks saw only some absences. Empty unless their lengths are
/// whole multiples of one.
std::vector<Time> with_missed_marks(std::span<const Time> starts, std::span<const Time> ends,
                                    double look_ns);

/// Passes that are too short to be timed one by one get the mean length of their neighbours, where
/// they differ by no more than looks explain.
void even_out(std::vector<Time>& marks, double look_ns);

/// A host runs ahead of its GPU in some passes, and waits for it in a later one. This gives that
/// wait to the passes that were too short. `wait_in` is empty for a pass in which the GPU idled.
void spread_waits(std::vector<Time>& marks,
                  const std::function<std::optional<double>(Extent)>& wait_in);

}  // namespace utilyze::analysis
