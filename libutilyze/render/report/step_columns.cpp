// The columns of the table of loops, and of the table of single steps.
#include <fmt/format.h>

#include "base/arithmetic.h"
#include "render/report/columns.h"
#include "render/report/recording_tables.h"
#include "report/units.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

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

}  // namespace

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
        .description = "Tensor-core work as a share of the rated peak"},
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

}  // namespace utilyze::render
