#include "gate/saved_runs.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/arithmetic.h"
#include "gate/json_text.h"
#include "gate/stable_name.h"
#include "report/units.h"
#include "trace/communication.h"
#include "trace/losses.h"
#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze::gate {
namespace {

constexpr int kSchema = 1;
/// A run that lost more than this share of its launches has totals too low to judge.
constexpr double kMaxLostShare = 0.01;

/// Null if it is not there.
const Json& field(const Json& object, const std::string& key) {
  static const Json kNull;
  if (!object.is_object() && !object.is_null()) {
    throw std::invalid_argument("an object with \"" + key + "\" is expected");
  }
  return object.contains(key) ? object.at(key) : kNull;
}

std::optional<double> maybe(const Json& object, const std::string& key) {
  const Json& value = field(object, key);
  if (value.is_null()) {
    return std::nullopt;
  }
  if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > 0x1p64) {
    throw std::invalid_argument("\"" + key + "\" is not a number from 0 to 2^64");
  }
  return value.get<double>();
}

double number(const Json& object, const std::string& key) {
  if (const std::optional<double> value = maybe(object, key)) {
    return *value;
  }
  throw std::invalid_argument("\"" + key + "\" is missing");
}

std::string text(const Json& object, const std::string& key) {
  const Json& value = field(object, key);
  if (!value.is_null() && !value.is_string()) {
    throw std::invalid_argument("\"" + key + "\" is not a string");
  }
  return value.is_null() ? "" : value.get<std::string>();
}

const Json& list(const Json& object, const std::string& key, bool required = false) {
  const Json& value = field(object, key);
  if (!value.is_array() && (required || !value.is_null())) {
    throw std::invalid_argument("\"" + key + "\" is " +
                                (value.is_null() ? "missing" : "not a list"));
  }
  return value;
}

Counters counters_of(const Json& object) {
  Counters counters;
  for (const MetricInfo& info : metric::kNamed) {
    const Json& value = field(object, std::string(info.key));
    const auto names = enum_names(Source{});
    if (const auto* source = std::ranges::find(names, text(value, "source"));
        source != names.end()) {
      counters.set(info.key,
                   Value{number(value, "pct"), static_cast<Source>(source - names.begin()),
                         maybe(value, "error")});
    }
  }
  return counters;
}

/// Weighted means. What is unknown for either is unknown; with a bound in it, a mean is a bound.
void blend(Counters& mean, double weight, const Counters& more, double its_weight) {
  for (const MetricInfo& info : metric::kNamed) {
    const std::optional<Value> one = mean[info.key];
    const std::optional<Value> other = more[info.key];
    if (weight == 0 || !other) {
      mean.set(info.key, other);
    } else if (one) {
      const auto mix = [&](double a, double b) {
        return (a * weight + b * its_weight) / (weight + its_weight);
      };
      mean.set(info.key, Value{mix(one->pct, other->pct), std::max(one->source, other->source),
                               mix(one->error.value_or(0), other->error.value_or(0))});
    }
  }
}

Launch launch_of(const Json& shape) {
  const auto sizes = [&](const char* key) {
    const Json& value = list(shape, key);
    return value.is_null() ? std::nullopt : std::optional(value.get<std::array<double, 3>>());
  };
  return {sizes("grid"), sizes("block"), maybe(shape, "registers"), maybe(shape, "shared_bytes")};
}

void add_trimmed(const Json& row, const char* total_key, const char* error_key,
                 std::optional<Trimmed>& sum) {
  if (const auto trimmed = maybe(row, total_key); trimmed && sum) {
    const double error = number(row, error_key);
    sum->add({*trimmed, error * error});
  } else {
    sum.reset();
  }
}

SourceLine source_line_of(const Json& row) {
  const std::string file = text(row, "file");
  return {file.substr(file.rfind('/') + 1),
          static_cast<std::uint32_t>(std::min(maybe(row, "line").value_or(0), 0x1p31)),
          text(row, "function")};
}

void add_idle_lines(const Json& lines, Run& run) {
  std::map<const FunctionIdle*, double> most;
  for (const Json& row : lines) {
    const SourceLine at = source_line_of(row);
    const double idle =
        maybe(row, "idle_ns").value_or(0) - maybe(row, "startup_idle_ns").value_or(0);
    FunctionIdle& function = run.idle_by_function[{at.file, at.function}];
    function.ns += idle;
    if (double& longest = most[&function]; idle > longest) {
      longest = idle;
      function.line = Lines().in_words(at);
    }
  }
}

void add_kernel(const Json& row, Run& run) {
  const std::string name = text(row, "name");
  const auto [entry, is_new] = run.kernels.try_emplace(
      stable_name(name), KernelFigures{name, text(row, "mangled_name"), text(row, "short_name")});
  KernelFigures& kernel = entry->second;
  const std::optional<double> charged = maybe(row, "charged_ns");
  const double total = charged.value_or(number(row, "total_ns"));
  if (is_new) {
    kernel.short_name = kernel.short_name.empty() ? name : kernel.short_name;
    kernel.median_ns =
        maybe(row, "median_ns").value_or(total / std::max(number(row, "count"), 1.0));
    kernel.place = maybe(row, "place");
    if (const Json& lines = list(row, "lines"); !lines.empty()) {
      kernel.line = Lines().place(source_line_of(lines.front()));
    }
    kernel.trimmed.emplace();
    kernel.is_communication =
        text(row, "limit") == name_of(Bottleneck::kCommunication) || is_communication(name);
    kernel.recorded = RecordedTime{0, Trimmed{}};
  }
  blend(kernel.counters, kernel.total_ns, counters_of(row), total);
  kernel.count += number(row, "count");
  kernel.total_ns += total;
  if (charged && kernel.recorded) {
    add_trimmed(row, "charged_trimmed_ns", "charged_error_ns", kernel.trimmed);
    add_trimmed(row, "trimmed_total_ns", "trimmed_error_ns", kernel.recorded->trimmed);
    kernel.recorded->total_ns += number(row, "total_ns");
  } else {
    add_trimmed(row, "trimmed_total_ns", "trimmed_error_ns", kernel.trimmed);
    kernel.recorded.reset();
  }
  std::ranges::transform(list(row, "shapes"), std::back_inserter(kernel.shapes), launch_of);
  run.exact = run.exact || maybe(row, "measured_launches") > 0.0;
}

void add_devices(const Json& devices, Run& run) {
  Mean sm_mhz;
  Mean memory_mhz;
  for (const Json& device : devices) {
    const double busy = number(device, "busy_ns");
    const double idle = number(device, "idle_ns");
    if (busy == 0) {
      continue;
    }
    run.gpus.push_back(text(device, "name"));
    blend(run.counters, run.busy_ns + run.idle_ns, counters_of(device), busy + idle);
    run.busy_ns += busy;
    run.idle_ns += idle;
    run.is_excerpt = run.is_excerpt || maybe(device, "paused_ns") > 0.0;
    const Json& time = field(device, "time");
    // First launches cannot tell the start-up in bursts, but steps can.
    if (const auto startup =
            maybe(time, run.is_sample ? "idle_before_steady_ns" : "startup_idle_ns")) {
      run.startup_idle_ns = run.startup_idle_ns.value_or(0) + std::min(*startup, idle);
    }
    if (const auto computing = maybe(time, "kernels_ns")) {
      run.computing_ns = run.computing_ns.value_or(0) + *computing;
      run.most_computing_ns = std::max(run.most_computing_ns, computing);
    }
    run.longest_gaps_ns += maybe(time, "longest_gap_ns").value_or(0);
    const Json& clocks = field(device, "clocks");
    for (const auto& [key, mean] :
         {std::pair("sm_mhz", &sm_mhz), std::pair("memory_mhz", &memory_mhz)}) {
      const double mhz = maybe(clocks, key).value_or(0);
      mean->add(mhz, mhz > 0 ? busy : 0);
    }
    for (const Json& reason : list(clocks, "throttle_reasons")) {
      run.throttling.push_back(reason.get<std::string>());
    }
  }
  std::ranges::sort(run.gpus);
  run.sm_mhz = sm_mhz.value();
  run.memory_mhz = memory_mhz.value();
}

StepFigures step_figures_of(const Json& loop) {
  const Json& time = field(loop, "time");
  StepFigures steps{.kind = text(loop, "kind"),
                    .count = number(loop, "count"),
                    .timed_count = maybe(loop, "timed_count").value_or(0),
                    .ns = number(loop, "median_ns"),
                    .spread_ns = maybe(loop, "spread_ns").value_or(0),
                    .kernel_count = maybe(loop, "kernel_count").value_or(0),
                    .work_pct = maybe(loop, "work_pct").value_or(0),
                    .flops_pct = maybe(loop, "flops_pct")};
  steps.idle_ns = std::max(steps.ns - number(loop, "gpu_ns"), 0.0);
  if (field(loop, "all_work") == false) {
    steps.idle_ns = number(time, "idle_ns");
    steps.ns = steps.idle_ns + number(time, "copies_only_ns") +
               number(time, "communication_only_ns") + number(time, "kernels_ns");
  }
  return steps;
}

void add_steps(const Json& loops, Run& run) {
  Mean flops_pct;
  bool follows_main = false;
  for (const Json& loop : loops) {
    const StepFigures steps = step_figures_of(loop);
    if (field(loop, "main") != true) {
      const bool is_inner =
          steps.kind == name_of(LoopKind::kToken) || steps.kind == name_of(LoopKind::kIteration);
      run.inner_steps = std::exchange(follows_main, false) && is_inner ? steps : run.inner_steps;
      continue;
    }
    flops_pct.add(steps.flops_pct.value_or(0), steps.flops_pct ? 1 : 0);
    follows_main = !run.steps || steps.ns > run.steps->ns;
    if (follows_main) {
      run.steps = steps;
      // Bursts may hold tokens, but no whole request.
      run.inner_steps = steps.kind == name_of(LoopKind::kToken) ? run.steps : std::nullopt;
    }
  }
  if (run.steps) {
    run.steps->flops_pct = flops_pct.value();
  }
}

void add_unified_memory(const Json& memory, Run& run) {
  if (memory.is_null() || field(memory, "recorded") == false) {
    return;
  }
  double migrated = 0;
  for (const Json& row : list(memory, "migrations")) {
    migrated += number(row, "bytes");
  }
  run.migrated_bytes = migrated;
  double on_cpu = 0;
  double on_gpus = 0;
  for (const Json& row : list(memory, "faults")) {
    (text(row, "processor") == "cpu" ? on_cpu : on_gpus) += number(row, "count");
  }
  if (field(memory, "faults_recorded") != false) {
    run.cpu_faults = on_cpu;
    run.gpu_faults = on_gpus;
  }
}

/// Nsight Systems can record the faults of the GPUs without those of the CPU, and the reverse.
void note_what_was_not_recorded(const Json& report, Run& run) {
  for (const Json& notice : list(report, "notices")) {
    if (text(notice, "code") == kGpuFaultsNotRecorded) {
      run.gpu_faults.reset();
    } else if (text(notice, "code") == kCpuFaultsNotRecorded) {
      run.cpu_faults.reset();
    } else if (text(notice, "code") == kEndedAtDuration) {
      run.is_excerpt = true;
    } else if (text(notice, "code") == kCopiesNotRecorded) {
      run.copies_recorded = false;
      run.remarks.emplace_back("No copies were recorded, so any count as idle time.");
    }
  }
}

void add_defects(const Json& report, Run& run) {
  double launches = run.sum(&KernelFigures::count);
  for (const auto& [kind, transfer] : run.transfers) {
    launches += transfer.count;
  }
  for (const Json& row : list(report, "losses")) {
    const std::string kind = text(row, "kind");
    const std::optional<double> count = maybe(row, "count");
    const bool matters =
        loss::hides_work(kind) || (kind == loss::kLostLaunches && !run.selection.empty());
    if (loss::makes_incomplete(kind)) {
      run.defects.push_back("is incomplete (" + kind + ")");
    } else if (matters && (!count || *count > kMaxLostShare * launches)) {
      run.defects.push_back("lost " + (count ? grouped(whole(*count)) : "an unknown number of") +
                            " records (" + kind + ")");
    }
  }
  if (run.defects.empty() && field(report, "complete") == false) {
    run.defects.emplace_back("is incomplete");
  }
}

void add_remarks(const Json& report, Run& run) {
  if (const std::size_t missing = list(report, "missing_ranks").size()) {
    run.remarks.push_back("It lacks " + counted(missing, "rank") + " of its job.");
  }
  for (const Json& notice : list(report, "notices")) {
    if (text(notice, "source") == source::kSelection) {
      run.remarks.push_back(text(notice, "message"));
    }
  }
}

Run run_of(const Json& report) {
  Run run;
  run.selection = text(report, "selection");
  run.cut_by_time = field(report, "cut_by_time") == true;
  const Json& recording = field(report, "recording");
  run.is_excerpt = run.is_sample = field(recording, "excerpt") == true;
  for (const Json& row : list(report, "kernels", true)) {
    add_kernel(row, run);
  }
  add_devices(list(report, "devices", true), run);
  for (const Json& row : list(report, "transfers")) {
    run.transfers[text(row, "kind")] = {number(row, "count"), maybe(row, "bytes"),
                                        number(row, "total_ns"),
                                        maybe(row, "pageable_count").value_or(0)};
  }
  if (field(recording, "summarised") != true) {
    add_unified_memory(field(report, "unified_memory"), run);
  }
  add_steps(list(report, "steps"), run);
  note_what_was_not_recorded(report, run);
  add_defects(report, run);
  add_idle_lines(list(report, "lines"), run);
  add_remarks(report, run);
  return run;
}

}  // namespace

Result<Side> read_runs(std::string_view text) {
  const Result<Json> document = parse_json(text);
  UTILYZE_TRY(document.status());
  Side runs;
  std::string problem = "it holds no run";
  try {
    if (const double schema = number(*document, "schema"); schema != kSchema) {
      return Status::error("the report has schema " + std::to_string(whole(schema)) +
                           ", and this release reads schema 1");
    }
    if (document->contains("runs")) {
      std::ranges::transform(list(*document, "runs"), std::back_inserter(runs), run_of);
    } else {
      runs.push_back(run_of(*document));
    }
    if (!runs.empty()) {
      return runs;
    }
  } catch (const Json::exception& error) {
    problem = cause_of(error);
  } catch (const std::invalid_argument& error) {
    problem = error.what();
  }
  return Status::error("not a report or baseline of utilyze-report: " + problem);
}

}  // namespace utilyze::gate
