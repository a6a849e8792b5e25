// What the report says of the steady state, in text and on the page alike.
#include "render/report/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "render/report/columns.h"
#include "render/report/recording_tables.h"
#include "report/rank_words.h"
#include "report/units.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

/// A main loop with less of the kernels' time than this is not the whole story.
constexpr double kMostWorkPct = 80;
/// The step without the profiler is given if it is shorter by more than this.
constexpr double kMinTracingPct = 3;
constexpr std::size_t kMaxGraphs = 8;

/// Ranks agree if their steps differ by less than this.
constexpr double kSameStepPct = 5;

/// One loop, or the mean of those of ranks that agree.
struct JobLoop : LoopRow {
  std::vector<std::uint32_t> ranks{};
};

struct StepOfLoop {
  const LoopRow* loop = nullptr;
  const Step* step = nullptr;
};

Cell energy_cell(const LoopRow& loop) {
  if (!loop.energy_j) {
    return {};
  }
  const double joules = *loop.energy_j;
  if (joules >= 999.5) {
    return Cell(joules).with_text(fmt::format("{:.3g}kJ", joules / 1e3));
  }
  return Cell(joules).with_text(joules < 0.9995 ? fmt::format("{:.3g}mJ", joules * 1e3)
                                                : fmt::format("{:.3g}J", joules));
}

void join(JobLoop& sum, const LoopRow& more) {
  const Weights weights{sum.ranks.size(), 1};
  const auto average = [&](std::uint64_t& mean, std::uint64_t value) {
    mean = whole(weights.mean(static_cast<double>(mean), static_cast<double>(value)));
  };
  for (const auto part :
       {&StepSplit::idle_ns, &StepSplit::copies_only_ns, &StepSplit::communication_only_ns,
        &StepSplit::kernels_ns, &StepSplit::missing_ns}) {
    average(sum.time.*part, more.time.*part);
  }
  if (sum.time.waiting_ns) {
    average(*sum.time.waiting_ns, more.time.waiting_ns.value_or(0));
  }
  for (const auto part :
       {&LoopRow::sm_active_pct, &LoopRow::flops_pct, &LoopRow::flops, &LoopRow::energy_j}) {
    sum.*part = weights.mean(sum.*part, more.*part);
  }
  for (const auto part : {&LoopRow::p95_ns, &LoopRow::max_ns, &LoopRow::count}) {
    sum.*part = std::max(sum.*part, more.*part);
  }
}

std::vector<JobLoop> loops_of_the_job(const Report& report) {
  std::vector<JobLoop> rows;
  for (const LoopRow& loop : report.loops) {
    const auto same = std::ranges::find_if(rows, [&](const JobLoop& row) {
      return loop.rank && row.rank && row.rank != loop.rank && row.kind == loop.kind &&
             row.is_main == loop.is_main &&
             std::abs(share(loop.median_ns, row.median_ns) - 100) < kSameStepPct;
    });
    JobLoop& row = same != rows.end() ? *same : rows.emplace_back(JobLoop{loop});
    if (!row.ranks.empty()) {
      join(row, loop);
    }
    if (loop.rank) {
      row.ranks.insert(std::ranges::upper_bound(row.ranks, *loop.rank), *loop.rank);
    }
  }
  return rows;
}

/// Empty if the report has one GPU, and one rank on it.
std::string whose(const Report& report, const JobLoop& loop) {
  if (!loop.ranks.empty() && report.processes.size() > 1 && !report.ranks.are_gpus) {
    return "R" + ranks_in_words(report, loop.ranks).substr(1);
  }
  return report.devices.size() > 1 ? fmt::format("GPU {}", loop.device) : "";
}

std::uint64_t waiting_of(const StepSplit& time) {
  return std::min(time.waiting_ns.value_or(0), time.communication_only_ns);
}

Columns<JobLoop> loop_columns(const Report& report) {
  using Row = JobLoop;
  return {
      {{.heading = "Steady state", .kind = Kind::kName},
       [&report](const Row& row) {
         const std::string kind = spaced(name_of(row.kind));
         const std::string owner = whose(report, row);
         return owner.empty() ? kind : owner + " " + kind;
       }},
      {{.heading = "Median",
        .kind = Kind::kDuration,
        .description = "From one step's start to the next one's, after the warm-up"},
       &Row::median_ns},
      {{.heading = "p95", .kind = Kind::kDuration}, &Row::p95_ns},
      {{.heading = "Max", .kind = Kind::kDuration}, &Row::max_ns},
      {{.heading = "Count", .kind = Kind::kCount}, &Row::count},
      {{.heading = scaled_heading(report),
        .kind = Kind::kCount,
        .description = "Its count, scaled up to the whole job"},
       [&report](const Row& row) {
         const DeviceRow* device = report.device(row.device);
         return device == nullptr ? Cell() : scaled_cell(row.count, device->scale(), Kind::kCount);
       }},
      {{.heading = "Busy",
        .kind = Kind::kPercent,
        .description = "The share of a typical step in which anything ran, other than a collective "
                       "that waits"},
       [](const Row& row) {
         return row.time.missing_ns == row.time.span_ns() && row.source == StepSource::kSamples
                    ? Cell()
                    : Cell(share(row.time.busy_ns() - waiting_of(row.time), row.time.span_ns()));
       }},
      {{.heading = nvidia_heading(report, "SM active"), .kind = Kind::kPercent},
       &Row::sm_active_pct},
      {{.heading = nvidia_heading(report, "FLOPs"),
        .kind = Kind::kPercent,
        .description = "The products' work, as a share of the rated peak for 16-bit numbers"},
       &Row::flops_pct},
      {{.heading = nvidia_heading(report, "Energy"),
        .kind = Kind::kNumber,
        .description = "What the GPU uses in a step"},
       energy_cell},
  };
}

Columns<StepOfLoop> step_columns(const Report& report) {
  const auto part = [&report](std::uint64_t StepSplit::* member) {
    const bool unseen =
        report.is_outside() && member != &StepSplit::kernels_ns && member != &StepSplit::idle_ns;
    return [member, unseen](const Step& step) { return unseen ? Cell() : Cell(step.time.*member); };
  };
  Columns<StepOfLoop> columns{{{.key = "step", .heading = "Step", .kind = Kind::kTag},
                               [](const StepOfLoop& row) { return row.step->number; }},
                              {{.key = "device", .heading = "GPU", .kind = Kind::kTag},
                               [](const StepOfLoop& row) { return row.loop->device; }}};
  if (report.ranks.are_matched() && !report.ranks.are_gpus) {
    columns.back().info.heading.clear();
    columns.push_back({{.heading = "Rank", .kind = Kind::kTag},
                       [](const StepOfLoop& row) { return row.loop->rank; }});
  }
  const Columns<Step> figures{
      {{.key = "start_ns", .heading = "Start", .kind = Kind::kDuration},
       [origin = report.first_work](const Step& step) {
         return step.start - std::min(origin, step.start);
       }},
      {{.key = "duration_ns", .heading = "Time", .kind = Kind::kDuration, .sort_key = "total"},
       &Step::ns},
      {{.key = "kernel_count",
        .heading = "Kernels",
        .kind = Kind::kCount,
        .sort_key = "count",
        .drop_order = 1},
       [unseen = report.is_outside()](const Step& step) {
         return unseen ? Cell() : Cell(step.kernel_count);
       }},
      {{.key = "kernels_ns", .heading = "Computing", .kind = Kind::kDuration},
       part(&StepSplit::kernels_ns)},
      {{.key = "communication_only_ns", .heading = "Comm. only", .kind = Kind::kDuration},
       part(&StepSplit::communication_only_ns)},
      {{.key = "copies_only_ns",
        .heading = "Copies only",
        .kind = Kind::kDuration,
        .drop_order = 2},
       part(&StepSplit::copies_only_ns)},
      {{.key = "idle_ns", .heading = "Idle", .kind = Kind::kDuration}, part(&StepSplit::idle_ns)},
      {{.key = "state", .heading = "State", .kind = Kind::kTag},
       [](const Step& step) {
         return Cell(name_of(step.state)).with_text(spaced(name_of(step.state)));
       }},
  };
  append_columns(columns, figures, [](const StepOfLoop& row) { return row.step; });
  if (const std::vector<LateStep>& late = report.ranks.lateness.steps; !late.empty()) {
    append_columns(columns, late_step_columns(report), [&late](const StepOfLoop& row) {
      const auto found = std::ranges::lower_bound(late, row.step->number, {}, &LateStep::step);
      return found != late.end() && found->step == row.step->number ? &*found : nullptr;
    });
  }
  if (report.ranks.are_matched() && !report.ranks.are_gpus) {
    columns.push_back({{.key = "rank", .kind = Kind::kTag},
                       [](const StepOfLoop& row) { return row.loop->rank; }});
  }
  return columns;
}

Span no_loop(const Report& report) {
  if (std::ranges::any_of(report.devices, &DeviceRow::stalled)) {
    return {"No step times: exact counters stall the program.", Tone::kFaint};
  }
  if (report.is_outside()) {
    return {
        "No step times: the samples show no loop that can be timed. That takes three whole steps, "
        "each of a few milliseconds or more, in which the program is seen at several lines.",
        Tone::kFaint};
  }
  return {
      fmt::format(
          "No loop was found that explains most of the time, so there are no step times. To get "
          "them, put {}s named \"step\" around the steps.",
          report.range_term()),
      Tone::kFaint};
}

std::string typical_step(const LoopRow& loop) {
  const StepSplit& time = loop.time;
  std::vector<std::string> parts;
  for (const auto& [ns, words] :
       {std::pair(time.kernels_ns, "computing"),
        {time.communication_only_ns - waiting_of(time), "only communicating"},
        {waiting_of(time), "waiting for other ranks"},
        {time.copies_only_ns, "only copying"},
        {time.idle_ns, "idle"},
        {time.missing_ns, "not recorded"}}) {
    if (const double pct = share(ns, time.span_ns()); pct >= 0.5) {
      parts.push_back(fmt::format("{} {} ({:.0f}%)", duration(ns), words, pct));
    }
  }
  return fmt::format("A typical {}{}: {}.", spaced(name_of(loop.kind)),
                     loop.has_all_work ? "" : "'s selected work", fmt::join(parts, ", "));
}

/// A server has a graph for each batch size. Those that are used most are listed, the fastest
/// first.
void add_graphs(const LoopRow& loop, const std::string& where, std::vector<Span>& notes) {
  std::vector<std::pair<std::uint32_t, GraphPasses>> graphs(loop.graphs.begin(), loop.graphs.end());
  keep_largest(graphs, [](const auto& graph) { return graph.second.count; }, kMaxGraphs);
  std::ranges::sort(graphs, {},
                    [](const auto& graph) { return graph.second.lengths.quantile(0.5); });
  for (const auto& [graph, passes] : graphs) {
    notes.push_back(
        {fmt::format("{}With CUDA graph {}, a token takes {} (p95 {}), {}.", where, graph,
                     duration(passes.lengths.quantile(0.5)),
                     duration(passes.lengths.quantile(0.95)), counted(passes.count, "time"))});
  }
}

std::string source_in_words(const Report& report, const LoopRow& loop) {
  switch (loop.source) {
    case StepSource::kNvtx:
      return fmt::format("Steps follow the {}s", report.range_term());
    case StepSource::kFramework:
      return "Each step ends with the optimiser's step";
    case StepSource::kStacks:
      return "Steps follow the program's loop, and begin with the work of " +
             report.lines.in_words(loop.at.value_or(SourceLine{}));
    case StepSource::kSamples:
      return loop.at ? "Steps follow the samples of the program's loop, and begin at " +
                           report.lines.in_words(*loop.at)
                     : "Steps were inferred from samples";
    case StepSource::kKernels:
      break;
  }
  return "Steps were inferred from the kernels alone";
}

std::string how_it_was_timed(const Report& report, const LoopRow& loop) {
  std::string words = source_in_words(report, loop);
  if (loop.warm_up_count > 0) {
    words += fmt::format("; the first {} warm-up",
                         loop.warm_up_count == 1 ? "is" : grouped(loop.warm_up_count) + " are");
  }
  if (loop.timed_count == 1) {
    words += "; only one could be timed";
  }
  if (loop.work_pct < kMostWorkPct && loop.source != StepSource::kSamples) {
    words += fmt::format("; they have {:.0f}% of the kernels' time", loop.work_pct);
  }
  return words + (report.is_all_summary() ? "." : ". --by step lists them.");
}

}  // namespace

Listing list_loops(const Report& report, std::size_t top, Output output) {
  const std::vector<JobLoop> loops = loops_of_the_job(report);
  Listing listing =
      list_first(loop_columns(report), loops, top, output, "--format json has them all");
  if (report.loops.empty()) {
    listing.notes.push_back(no_loop(report));
    return listing;
  }
  const JobLoop& main = loops.front();
  const std::string owner = whose(report, main);
  const std::string where =
      owner.empty() || main.ranks.size() == report.processes.size() ? "" : owner + ": ";
  listing.notes.push_back({where + typical_step(main)});
  if (main.tracing && share(main.tracing->ns, main.median_ns) > kMinTracingPct) {
    listing.notes.push_back(
        {fmt::format("{}Without the profiler it would take about {} (±{}).", where,
                     duration(main.untraced_ns().value_or(0)), duration(main.tracing->error_ns))});
  }
  for (const LoopRow& loop : report.loops) {
    if (loop.device == main.device && loop.prefill_ns) {
      listing.notes.push_back(
          {fmt::format("{}The time to first token is {}.", where, duration(*loop.prefill_ns))});
    }
    if (loop.device == main.device && loop.graphs.size() > 1) {
      add_graphs(loop, where, listing.notes);
    }
  }
  listing.notes.push_back({how_it_was_timed(report, main), Tone::kFaint});
  if (main.flops) {
    listing.notes.push_back(
        {fmt::format("By its operators' sizes, a typical {} has {}{}. Unlike MFU, that counts "
                     "padding and recomputation.",
                     spaced(name_of(main.kind)), flops_in_words(*main.flops),
                     main.estimated_flops_pct < 2
                         ? ""
                         : fmt::format("; {:.0f}% of them are estimated from the time of calls "
                                       "whose sizes were not read",
                                       main.estimated_flops_pct)),
         Tone::kFaint});
  } else if (std::ranges::any_of(report.loops,
                                 [](const LoopRow& loop) { return loop.flops_pct.has_value(); })) {
    listing.notes.push_back(
        {"FLOPs is tensor-core work against the rated peak; unlike MFU, it counts padding and "
         "recomputation, and leaves out FP32.",
         Tone::kFaint});
  }
  return listing;
}

Listing list_steps(const Report& report, const View& view, Output output) {
  std::vector<StepOfLoop> steps;
  for (const LoopRow& loop : report.loops) {
    for (const Step& step : loop.is_main ? std::span(loop.steps) : std::span<const Step>()) {
      steps.push_back({&loop, &step});
    }
  }
  if (report.ranks.are_matched()) {
    std::ranges::stable_sort(steps, {}, [](const StepOfLoop& row) {
      return std::pair(row.step->number, row.loop->rank);
    });
  }
  const Columns<StepOfLoop> columns = step_columns(report);
  sort_by(view.sort == "max" || view.sort == "median" ? "total" : view.sort, columns, steps);
  Listing listing = list_first(columns, steps, view.top, output,
                               "--top 0 lists all, and --sort max puts the longest first");
  if (steps.empty()) {
    listing.notes.push_back({report.is_all_summary() ? "A summary holds no single steps."
                                                     : "There are no steps to list."});
  }
  return listing;
}

}  // namespace utilyze::render
