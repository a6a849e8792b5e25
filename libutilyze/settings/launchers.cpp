#include "settings/launchers.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/numbers.h"
#include "base/run_stamp.h"

namespace utilyze {
namespace {

std::string value_of(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

std::optional<std::uint32_t> number_of(const Environment& environment, std::string_view name) {
  return parse_whole<std::uint32_t>(value_of(environment, name));
}

/// Slurm numbers the steps that are not srun's, such as salloc's shell, from here up.
constexpr std::uint32_t kFirstSpecialStep = 0xfffffff0;

std::string slurm_launch(const Environment& environment) {
  const std::string step = value_of(environment, "SLURM_STEP_ID");
  return step.empty() ? "" : value_of(environment, "SLURM_JOB_ID") + "." + step;
}

/// A batch script has SLURM_PROCID=0 and the job's SLURM_NTASKS too, but is in no step of srun.
bool srun_started_process(const Environment& environment) {
  const std::optional<std::uint32_t> step = number_of(environment, "SLURM_STEP_ID");
  const bool in_step =
      step ? *step < kFirstSpecialStep : environment.contains("SLURM_STEP_NUM_TASKS");
  return in_step || number_of(environment, "SLURM_PROCID") != 0U;
}

std::string torchrun_launch(const Environment& environment) {
  const std::string id = value_of(environment, "TORCHELASTIC_RUN_ID");
  return id.empty() || id == "none" ? slurm_launch(environment) : id;
}

std::string pmix_launch(const Environment& environment) {
  return value_of(environment, "PMIX_NAMESPACE");
}

/// A step is the launch only if it has a task for each rank, or for each node's torchrun. Otherwise
/// a job may span several steps, or a step may be a shell in which several jobs are started.
std::string slurm_run_id(const Environment& environment, std::uint32_t world_size) {
  const std::optional<std::uint32_t> step = number_of(environment, "SLURM_STEP_ID");
  const std::uint32_t tasks = number_of(environment, "SLURM_STEP_NUM_TASKS").value_or(0);
  const bool is_launch =
      step && *step < kFirstSpecialStep && tasks > 1 && !environment.contains("SLURM_PTY_PORT") &&
      (tasks == world_size || tasks == number_of(environment, "GROUP_WORLD_SIZE"));
  const std::uint32_t requeues = number_of(environment, "SLURM_RESTART_COUNT").value_or(0);
  return is_launch ? "slurm:" + slurm_launch(environment) + ":" + std::to_string(requeues) : "";
}

/// Users often give every launch one --rdzv-id, so only the UUID of --standalone counts. On several
/// nodes, each torchrun has its own count of restarts.
std::string torchrun_run_id(const Environment& environment, std::uint32_t world_size) {
  constexpr std::size_t kUuidLength = 36;
  const std::string id = value_of(environment, "TORCHELASTIC_RUN_ID");
  const bool is_standalone = id.size() == kUuidLength && std::ranges::count(id, '-') == 4 &&
                             number_of(environment, "GROUP_WORLD_SIZE") == 1U;
  return is_standalone
             ? "torchrun:" + id + ":" + value_of(environment, "TORCHELASTIC_RESTART_COUNT")
             : slurm_run_id(environment, world_size);
}

/// A program that starts MPI by itself gets a namespace too, which its helpers lack.
std::string pmix_run_id(const Environment& environment, std::uint32_t world_size) {
  const std::string name = pmix_launch(environment);
  return name.empty() || world_size < 2 ? "" : "pmix:" + name;
}

bool always(const Environment& /*environment*/) { return true; }

struct Launcher {
  std::string_view rank;
  std::string_view size;
  std::string (*launch_name)(const Environment&);
  std::string (*run_id)(const Environment&, std::uint32_t world_size);
  std::string_view fallback_size{};
  /// Whether the launcher started this process, given that its rank variable is set.
  bool (*started_process)(const Environment&) = always;
};

// Innermost first: torchrun under srun inherits one SLURM_PROCID for all ranks of a node.
constexpr std::array kLaunchers{
    Launcher{"RANK", "WORLD_SIZE", torchrun_launch, torchrun_run_id},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", pmix_launch, pmix_run_id},
    Launcher{"PMI_RANK", "PMI_SIZE", slurm_launch, slurm_run_id},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", slurm_launch, slurm_run_id, "SLURM_NTASKS",
             srun_started_process},
    Launcher{"PMIX_RANK", "", pmix_launch, pmix_run_id}};

}  // namespace

void describe_launch(const Environment& environment, ProcessInfo& process) {
  process.job = job_in(environment);
  // `utilyze run` puts its id into the output's name, so the id reaches every process that does.
  const std::string output = value_of(environment, "UTILYZE_OUTPUT");
  process.run_id = stamp_in(std::string_view(output).substr(output.rfind('/') + 1));
  for (const Launcher& launcher : kLaunchers) {
    if (const auto rank = number_of(environment, launcher.rank);
        rank && launcher.started_process(environment)) {
      const std::optional<std::uint32_t> size = number_of(environment, launcher.size);
      process.rank = rank;
      process.world_size = size ? size : number_of(environment, launcher.fallback_size);
      if (process.run_id.empty()) {
        process.run_id = launcher.run_id(environment, process.world_size.value_or(0));
      }
      return;
    }
  }
}

std::string job_in(const Environment& environment) {
  for (const std::string_view name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}) {
    if (std::string job = value_of(environment, name); !job.empty()) {
      return job;
    }
  }
  return {};
}

std::optional<RankOfMany> rank_of_many(const Environment& environment) {
  for (const Launcher& launcher : kLaunchers) {
    const std::string size = value_of(environment, launcher.size);
    const std::string rank = value_of(environment, launcher.rank);
    if (!size.empty() && size != "1" && !rank.empty() && launcher.started_process(environment)) {
      return RankOfMany{rank == "0", launcher.launch_name(environment)};
    }
  }
  return std::nullopt;
}

}  // namespace utilyze
