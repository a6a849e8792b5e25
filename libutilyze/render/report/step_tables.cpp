// What the report says of the steady state, in text and on the page alike.
#include "render/report/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "render/report/columns.h"
#include "render/report/recording_tables.h"
#include "report/units.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

/// A main loop with less of the kernels' time than this is not the whole story.
constexpr double kMostWorkPct = 80;
/// The step without the profiler is given if it is shorter by more than this.
constexpr double kMinTracingPct = 3;
constexpr std::size_t kMaxGraphs = 8;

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

Columns<LoopRow> loop_columns(const Report& report) {
  using Row = LoopRow;
  const bool several_gpus = report.devices.size() > 1;
  return {
      {{.heading = "Steady state", .kind = Kind::kName},
       [several_gpus](const Row& row) {
         const std::string kind = spaced(name_of(row.kind));
         return several_gpus ? fmt::format("GPU {} {}", row.device, kind) : kind;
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
        .description = "The share of a typical step in which anything ran"},
       [](const Row& row) { return share(row.time.busy_ns(), row.time.span_ns()); }},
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
  const auto part = [](std::uint64_t StepSplit::* member) {
    return [member](const Step& step) { return step.time.*member; };
  };
  Columns<StepOfLoop> columns{{{.key = "step", .heading = "Step", .kind = Kind::kTag},
                               [](const StepOfLoop& row) { return row.step->number; }},
                              {{.key = "device", .heading = "GPU", .kind = Kind::kTag},
                               [](const StepOfLoop& row) { return row.loop->device; }}};
  const Columns<Step> figures{
      {{.key = "start_ns", .heading = "Start", .kind = Kind::kDuration},
       [origin = report.first_work](const Step& step) {
         return step.start - std::min(origin, step.start);
       }},
      {{.key = "duration_ns", .heading = "Time", .kind = Kind::kDuration, .sort_key = "total"},
       &Step::ns},
      {{.key = "kernel_count", .heading = "Kernels", .kind = Kind::kCount, .sort_key = "count"},
       &Step::kernel_count},
      {{.key = "kernels_ns", .heading = "Computing", .kind = Kind::kDuration},
       part(&StepSplit::kernels_ns)},
      {{.key = "communication_only_ns", .heading = "Comm. only", .kind = Kind::kDuration},
       part(&StepSplit::communication_only_ns)},
      {{.key = "copies_only_ns", .heading = "Copies only", .kind = Kind::kDuration},
       part(&StepSplit::copies_only_ns)},
      {{.key = "idle_ns", .heading = "Idle", .kind = Kind::kDuration}, part(&StepSplit::idle_ns)},
      {{.key = "state", .heading = "State", .kind = Kind::kTag},
       [](const Step& step) {
         return Cell(name_of(step.state)).with_text(spaced(name_of(step.state)));
       }},
  };
  append_columns(columns, figures, [](const StepOfLoop& row) { return row.step; });
  return columns;
}

Span no_loop(const Report& report) {
  if (std::ranges::any_of(report.devices, &DeviceRow::stalled)) {
    return {"No step times: exact counters stall the program.", Tone::kFaint};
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
  for (const auto& [ns, words] : {std::pair(time.kernels_ns, "computing"),
                                  {time.communication_only_ns, "only communicating"},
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
  if (loop.work_pct < kMostWorkPct) {
    words += fmt::format("; they have {:.0f}% of the kernels' time", loop.work_pct);
  }
  return words + (report.is_all_summary() ? "." : ". --by step lists them.");
}

}  // namespace

Listing list_loops(const Report& report, std::size_t top, Output output) {
  Listing listing =
      list_first(loop_columns(report), report.loops, top, output, "--format json has them all");
  if (report.loops.empty()) {
    listing.notes.push_back(no_loop(report));
    return listing;
  }
  const LoopRow& main = report.loops.front();
  const std::string where = report.devices.size() > 1 ? fmt::format("GPU {}: ", main.device) : "";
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
