// The JSON of a model: its operators, its layers, its memory and its compilations.
#include "render/report/json_report.h"
#include "trace/operators.h"

namespace utilyze::render {
namespace {

Json holder_json(const LineShare& holder) {
  Json object = place_json(holder.at);
  object.update({{"layer", or_null(holder.layer)},
                 {"callee", or_null(holder.callee)},
                 {"bytes", holder.amount}});
  return object;
}

Json peak_json(const MemoryPeak& peak) {
  return {{"peak_bytes", peak.bytes}, {"lines", list_of(peak.holders, holder_json)}};
}

Json growth_json(const MemoryGrowth& growth) {
  return {{"step_bytes", growth.step_bytes},
          {"peak_bytes", growth.last_bytes},
          {"lines", list_of(growth.holders, holder_json)}};
}

Json failure_json(const MemoryFailure& failure) {
  Json object = holder_json(failure.asked);
  object.update(
      {{"ends_work", failure.ends_work}, {"tensors", or_null(failure.tensors, peak_json)}});
  return object;
}

Json compilation_json(const Compilation& row) {
  Json object{{"kind", name_of(row.kind)}};
  object.update(place_json(row.at));
  object.update({{"count", row.count},
                 {"total_ns", row.total_ns > 0 ? Json(row.total_ns) : Json()},
                 {"late_count", row.late_count},
                 {"late_ns", row.late_ns}});
  return object;
}

template <class Row>
void add_model_figures(const Report& report, const Row& row, Json& object) {
  object["kernel_count"] = row.kernel_count;
  object["kernel_ns"] = row.kernel_ns;
  object["gpu_ns"] = row.gpu_ns();
  object["backward_ns"] = row.backward_ns;
  object["startup_ns"] = row.gpu_ns() - row.steady_gpu_ns();
  object["flops"] = or_null(row.flops, whole);
  object["flops_pct"] = rounded_or_null(row.flops_pct);
  object["limit"] = name_or_null(row.main_limit());
  add_counters(report, row.counters, object);
}

}  // namespace

Json operator_json(const Report& report, const OperatorRow& row) {
  Json sizes;
  Json types;
  for (const auto& [kind, type, numbers] : inputs_in(row.call.inputs)) {
    sizes.push_back(kind == OperatorInput::Kind::kTensor ? Json(numbers) : Json::array());
    types.push_back(type == nullptr ? Json() : Json(type->name));
  }
  Json object = with_room(Json::object());
  object["name"] = row.call.name;
  object["sizes"] = std::move(sizes);
  object["dtypes"] = std::move(types);
  object["count"] = row.call_count;
  object["bytes"] = or_null(row.bytes, whole);
  object["moved_bytes"] = or_null(row.moved_bytes, whole);
  object["bytes_pct"] = rounded_or_null(row.bytes_pct);
  object["lines"] = shares_json(row.lines, "gpu_ns");
  add_model_figures(report, row, object);
  return object;
}

Json layer_json(const Report& report, const LayerRow& row, bool has_memory) {
  Json object{{"path", row.path},
              {"class", row.class_name},
              {"depth", row.depth},
              {"instances", or_null(row.instances)},
              {"self_ns", row.self_ns},
              {"idle_ns", row.idle_ns},
              {"startup_idle_ns", row.startup_idle_ns},
              {"peak_bytes", has_memory ? Json(row.peak_bytes) : Json()}};
  add_model_figures(report, row, object);
  return object;
}

void add_memory_and_compilations(const DeviceRow& device, Json& object) {
  object["memory"] = or_null(device.memory, peak_json);
  if (device.memory) {
    object["memory"]["pool"] = device.memory->is_pool;
  }
  object["tensors"] = or_null(device.tensors, peak_json);
  object["memory_growth"] = or_null(device.growth, growth_json);
  object["failed_allocation"] = or_null(device.failure, failure_json);
  object["compilations"] = list_of(device.compilations, compilation_json);
}

}  // namespace utilyze::render
