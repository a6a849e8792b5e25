// What the variables of torchrun, MPI and Slurm say about a process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/process_info.h"
#include "settings/settings.h"

namespace utilyze {

/// Fills in the job and, by the innermost launcher that gives a rank, the rank and the world's
/// size. The run's id is that of the `utilyze run` or the launch that started this process. It is
/// empty unless all the ranks of the job are sure to have the same one.
void describe_launch(const Environment& environment, ProcessInfo& process);

/// The id of the batch job, or an empty string.
std::string job_in(const Environment& environment);

/// "20_3" in that element of a job array, and otherwise an empty string.
std::string array_element_in(const Environment& environment);

/// Whether a process is in the job that a user names as squeue does: "23", "20_3" or all of "20".
bool is_in_job(const std::string& job, const std::string& id, const std::string& array_element);

/// The first words of a process's command line. `pid` may be "self".
std::vector<std::string> command_of(const std::string& pid);

struct RankOfMany {
  bool first = false;
  std::string launch;  ///< The same for all ranks of one launch, and no other; empty if unknown.
};

/// Set if a launcher started this very process as one of several.
std::optional<RankOfMany> rank_of_many(const Environment& environment);

}  // namespace utilyze
