// The figures of a profile that the gate compares, in a form that it can rename and scale.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/report.h"

namespace utilyze::gate {

/// What the reports of earlier releases did not have yet.
struct Lacks {
  bool spread = false;  ///< The kernels' trimmed times.
  bool charged = false;
  bool places = false;
  bool split = false;  ///< The time with kernels.
  bool startup = false;
  bool steady_state = false;  ///< It has start-up only as first launches tell it.
};

/// Sums over the GPUs.
struct Startup {
  double idle_ns = 0;
  double longest_gaps_ns = 0;  ///< Each GPU's longest after it.
};

/// A kernel's time as it was recorded, with what it waited for its predecessor on the stream.
struct RecordedTime {
  double total_ns = 0;
  std::optional<Trimmed> trimmed{};
};

/// Its times are the charged ones, if the report has those.
struct KernelFigures {
  std::string name;
  std::string mangled_name;
  std::string short_name;
  double count = 0;
  double total_ns = 0;
  double median_ns = 0;
  std::optional<Trimmed> trimmed{};  ///< The first saved reports lack it.
  Counters counters{};
  std::vector<LaunchShape> shapes{};  ///< The largest total first, without their occupancy.
  bool is_communication = false;
  std::optional<RecordedTime> recorded{};  ///< Empty if the report has no charged times.

  std::optional<double>
      place{};  ///< In the order of first launches. The first saved reports lack it.

  std::string line{};  ///< Where most of it is launched, in words. Empty if that is unknown.

  [[nodiscard]] double waited_ns() const { return recorded ? recorded->total_ns - total_ns : 0; }
};

struct TransferFigures {
  double count = 0;
  std::optional<double> bytes = 0;
  double total_ns = 0;
  double pageable_count = 0;
};

/// The GPU's idle time after start-up that is charged to one of the user's functions. Lines move
/// with every edit, so functions are what is compared.
struct FunctionIdle {
  double ns = 0;
  std::string line{};  ///< Its line with the most, in words.
};

/// A run's main loop. With several GPUs, it is that of the GPU whose steps take longest.
struct StepFigures {
  LoopKind kind = LoopKind::kStep;
  double count = 0;
  double timed_count = 0;
  double ns = 0;  ///< The median, or under a selection of ranges the mean of what is selected.
  double spread_ns = 0;
  double idle_ns = 0;
  double kernel_count = 0;
  double work_pct = 0;
  std::optional<double> flops_pct{};
};

/// Sums over its GPUs, but for counters and clocks, which are means.
struct Run {
  std::string label;
  std::vector<std::string> gpus;  ///< The models of those with work, sorted; empty where unknown.
  bool exact = false;
  std::string selection;
  bool cut_by_time = false;
  bool is_excerpt = false;  ///< Recording was paused, or ended at a time limit.
  bool is_sample = false;   ///< It was recorded in bursts, or lacks segments: its totals are parts.
  bool copies_recorded = true;
  std::vector<std::string> remarks;
  std::vector<std::string> defects;  ///< Why it lacks too much to be judged.

  std::map<std::string, KernelFigures> kernels;  ///< By stable_name().
  std::map<std::string, TransferFigures> transfers;
  /// By the file's name without its folder, and the function.
  std::map<std::pair<std::string, std::string>, FunctionIdle> idle_by_function;
  bool has_lines = false;
  std::optional<StepFigures> steps;
  std::optional<StepFigures> inner_steps;  ///< The tokens or iterations within those.
  double busy_ns = 0;
  double idle_ns = 0;
  /// The time with kernels other than communication's. The first saved reports lack it.
  std::optional<double> computing_ns;
  std::optional<double> most_computing_ns;  ///< Of any one GPU.
  Startup startup{};
  Startup by_first_launches{};  ///< For a comparison with a run that has nothing better.
  Lacks lacks{};
  Counters counters{};
  std::optional<double> gpu_faults;
  std::optional<double> cpu_faults;
  std::optional<double> migrated_bytes;
  std::optional<double> sm_mhz;
  std::optional<double> memory_mhz;
  std::vector<std::string> throttling;

  [[nodiscard]] double sum(double KernelFigures::* part) const {
    double all = 0;
    for (const auto& [name, kernel] : kernels) {
      all += kernel.*part;
    }
    return all;
  }
  [[nodiscard]] double elapsed_ns() const { return busy_ns + steady_idle_ns(); }
  [[nodiscard]] double steady_idle_ns() const { return idle_ns - startup.idle_ns; }
};

/// Repeats of one program. Never empty.
using Side = std::vector<Run>;

Run run_of(const Report& report, Lacks lacks = {});

inline std::string name_of_file(const SourceLine& at) {
  return at.file.substr(at.file.rfind('/') + 1);
}

inline bool have_one_size(const LaunchShape& one, const LaunchShape& other) {
  return one.grid == other.grid && one.block == other.block;
}

}  // namespace utilyze::gate
