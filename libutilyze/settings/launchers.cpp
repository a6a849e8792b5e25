#include "settings/launchers.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <fcntl.h>
#include "base/file.h"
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

/// `srun --pty bash` starts a shell for each task, of which only the first has a terminal and
/// lasts. What is typed there has the variables of task 0.
bool is_in_srun_shell(const Environment& environment) {
  if (!environment.contains("SLURM_PTY_PORT") || number_of(environment, "SLURM_PROCID") != 0U) {
    return false;
  }
  const std::optional<std::uint32_t> pid = number_of(environment, "SLURM_TASK_PID");
  const std::vector<std::string> task = command_of(std::to_string(pid.value_or(0)));
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  return task.empty() ||
         (task.front().ends_with("sh") && std::all_of(task.begin() + 1, task.end(), is_option));
}

/// A batch script has SLURM_PROCID=0 and the job's SLURM_NTASKS too, but is in no step of srun.
bool srun_started_process(const Environment& environment) {
  const std::optional<std::uint32_t> step = number_of(environment, "SLURM_STEP_ID");
  const bool in_step =
      step ? *step < kFirstSpecialStep : environment.contains("SLURM_STEP_NUM_TASKS");
  return (in_step || number_of(environment, "SLURM_PROCID") != 0U) &&
         !is_in_srun_shell(environment);
}

// srun sets the variables of PMI and PMIx too. An mpirun in its shell sets them anew.
bool pmi_started_process(const Environment& environment) {
  return environment.contains("MPI_LOCALRANKID") || !is_in_srun_shell(environment);
}

bool pmix_started_process(const Environment& environment) {
  return !value_of(environment, "PMIX_NAMESPACE").starts_with("slurm.") ||
         !is_in_srun_shell(environment);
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
      step && *step < kFirstSpecialStep && tasks > 1 && !is_in_srun_shell(environment) &&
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
    Launcher{"PMI_RANK", "PMI_SIZE", slurm_launch, slurm_run_id, "", pmi_started_process},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", slurm_launch, slurm_run_id, "SLURM_NTASKS",
             srun_started_process},
    Launcher{"PMIX_RANK", "", pmix_launch, pmix_run_id, "", pmix_started_process}};

}  // namespace

void describe_launch(const Environment& environment, ProcessInfo& process) {
  process.job = job_in(environment);
  process.array_element = array_element_in(environment);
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

std::string array_element_in(const Environment& environment) {
  const std::optional<std::uint32_t> array = number_of(environment, "SLURM_ARRAY_JOB_ID");
  const std::optional<std::uint32_t> index = number_of(environment, "SLURM_ARRAY_TASK_ID");
  return array && index ? std::to_string(*array) + "_" + std::to_string(*index) : "";
}

bool is_in_job(const std::string& job, const std::string& id, const std::string& array_element) {
  return job == id || job == array_element || array_element.starts_with(job + "_");
}

std::vector<std::string> command_of(const std::string& pid) {
  constexpr std::size_t kMaxBytes = 8192;
  const Result<File> file = File::open("/proc/" + pid + "/cmdline", O_RDONLY);
  const std::string text = file.ok() ? file->read_at(0, kMaxBytes) : "";
  std::vector<std::string> words;
  for (std::size_t at = 0; at < text.size(); at += words.back().size() + 1) {
    words.push_back(text.substr(at, text.find('\0', at) - at));
  }
  return words;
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
