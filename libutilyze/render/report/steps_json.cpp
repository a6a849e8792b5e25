#include "render/report/steps_json.h"

#include <algorithm>

#include "render/report/recording_json.h"

namespace utilyze::render {
namespace {

Json split_json(const StepSplit& time) {
  return {{"idle_ns", time.idle_ns},
          {"copies_only_ns", time.copies_only_ns},
          {"communication_only_ns", time.communication_only_ns},
          {"kernels_ns", time.kernels_ns}};
}

Json figures_json(const LoopRow& loop) {
  return {{"device", loop.device},
          {"kind", name_of(loop.kind)},
          {"source", name_of(loop.source)},
          {"marker", or_null(loop.marker)},
          {"main", loop.is_main},
          {"count", loop.count},
          {"warm_up_count", loop.warm_up_count},
          {"timed_count", loop.timed_count},
          {"work_pct", rounded(loop.work_pct)},
          {"median_ns", loop.median_ns},
          {"p95_ns", loop.p95_ns},
          {"max_ns", loop.max_ns},
          {"spread_ns", loop.spread_ns},
          {"gpu_ns", loop.gpu_ns},
          {"kernel_count", loop.kernel_count},
          {"time", split_json(loop.time)},
          {"all_work", loop.has_all_work},
          {"sm_active_pct", rounded_or_null(loop.sm_active_pct)},
          {"flops_pct", rounded_or_null(loop.flops_pct)},
          {"energy_j", or_null(loop.energy_j)},
          {"prefill_ns", or_null(loop.prefill_ns)},
          {"slow_steps", loop.slow.numbers}};
}

}  // namespace

Json loop_json(const Report& report, const LoopRow& loop, bool list_steps) {
  const auto step_json = [origin = report.first_work](const Step& step) {
    return Json{
        {"step", step.number},           {"start_ns", step.start - std::min(origin, step.start)},
        {"duration_ns", step.ns},        {"kernel_count", step.kernel_count},
        {"time", split_json(step.time)}, {"state", name_of(step.state)}};
  };
  Json object = figures_json(loop);
  const DeviceRow* device = report.device(loop.device);
  object["scaled"] =
      scaled_json(report, device == nullptr ? 1 : device->scale(), {{"count", loop.count}});
  if (list_steps) {
    object["list"] = list_of(loop.steps, step_json);
  }
  return object;
}

}  // namespace utilyze::render
