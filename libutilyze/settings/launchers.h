// What the variables of torchrun, MPI and Slurm say about a process.
#pragma once

#include <optional>
#include <string>

#include "settings/process_info.h"
#include "settings/settings.h"

namespace utilyze {

/// Fills in the job and, by the innermost launcher that gives a rank, the rank and the world's
/// size. The run's id is that of the `utilyze run` or the launch that started this process. It is
/// empty unless all the ranks of the job are sure to have the same one.
void describe_launch(const Environment& environment, ProcessInfo& process);

/// The id of the batch job, or an empty string.
std::string job_in(const Environment& environment);

struct RankOfMany {
  bool first = false;
  std::string launch;  ///< The same for all ranks of one launch, and no other; empty if unknown.
};

/// Set if a launcher started this very process as one of several.
std::optional<RankOfMany> rank_of_many(const Environment& environment);

}  // namespace utilyze
