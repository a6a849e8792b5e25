// Sorts the traces of a directory into runs, by the rules in docs/report.md.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "import/runs/directory.h"

namespace utilyze::import {

/// How to take traces that have neither a rank nor a run id.
enum class Unranked : std::uint8_t {
  kMayShareARun,  ///< They are one run unless their times and kernels show a repeat.
  kAreRepeats,    ///< Each is a run of its own, as directly inside one side of the gate.
};

/// The oldest run comes first, and each keeps the order of `files`. A helper process that would
/// only spoil its run is left out, with a line in `warnings` if it was cut off.
std::vector<Contents> group_into_runs(std::vector<TraceFile> files, Unranked unranked,
                                      std::vector<std::string>& warnings);

}  // namespace utilyze::import
