// What the variables of torchrun, MPI and Slurm say about a process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "settings/settings.h"

namespace utilyze {

struct Rank {
  std::uint32_t number = 0;
  std::optional<std::uint32_t> world_size{};
};

/// By the innermost launcher that gives a rank.
std::optional<Rank> rank_in(const Environment& environment);

/// The id of the batch job, or an empty string.
std::string job_in(const Environment& environment);

/// The id of the `utilyze run` or the launch that started this process. It is empty unless all the
/// ranks of the job are sure to have the same one.
std::string run_id_in(const Environment& environment);

struct RankOfMany {
  bool first = false;
  std::string launch;  ///< The same for all ranks of one launch, and no other; empty if unknown.
};

/// Set if a launcher started this very process as one of several.
std::optional<RankOfMany> rank_of_many(const Environment& environment);

}  // namespace utilyze
