// Collectives, lateness and pipelines for scripts.
#include "render/report/json_report.h"

namespace utilyze::render {
namespace {

Json late_json(const LateRank& late) {
  return {{"rank", late.rank},
          {"cause", name_of(late.cause)},
          {"late_ns", late.ns},
          {"lines", shares_json(late.lines, "late_ns")}};
}

Json party_json(const HangParty& party) {
  const bool is_known = party.operation != CollectiveOperation::kUnknown;
  return {{"ranks", party.ranks},
          {"entered", party.has_entered},
          {"operation", is_known ? Json(name_of(party.operation)) : Json()},
          {"bytes", or_null(party.bytes)},
          {"at", party.at ? place_json(party.at->at) : Json()}};
}

}  // namespace

Json collective_json(const Report& /*report*/, const CollectiveRow& row) {
  return {{"operation",
           row.operation == CollectiveOperation::kUnknown ? Json() : Json(row.operation_name())},
          {"group", or_null(row.group)},
          {"ranks", or_null(row.group_size)},
          {"members", row.members},
          {"count", row.for_a_rank(&CollectiveRow::count)},
          {"matched_count", row.for_a_rank(&CollectiveRow::matched_count)},
          {"bytes", row.size_bits ? Json(row.for_a_rank(&CollectiveRow::bytes)) : Json()},
          {"total_ns", row.for_a_rank(&CollectiveRow::total_ns)},
          {"transfer_ns", or_null(row.if_matched(&CollectiveRow::transfer_ns))},
          {"wait_ns", or_null(row.if_matched(&CollectiveRow::wait_ns))},
          {"bus_gb_per_s", or_null(row.bus_gb_per_s())},
          {"lines", shares_json(row.lines, "gpu_ns")}};
}

Json lateness_json(const Lateness& lateness, std::size_t top, bool list_steps) {
  if (lateness.compared_ns == 0) {
    return {};
  }
  const std::optional<double> step_ns = lateness.step_ns.value();
  Json object{{"late_ns", lateness.ns},
              {"mean_step_ns", or_null(step_ns, whole)},
              {"step_without_ns", step_ns ? Json(lateness.step_without_ns()) : Json()},
              {"ranks", list_of(first_of(lateness.ranks, top), late_json)}};
  if (list_steps) {
    object["steps"] = list_of(lateness.steps, [](const LateStep& late) {
      Json step = late_json(late);
      step["step"] = late.step;
      return step;
    });
  }
  return object;
}

Json stage_json(const Report& /*report*/, const Stage& stage) {
  return {{"rank", stage.rank},
          {"span_ns", stage.span_ns},
          {"compute_ns", stage.compute_ns},
          {"idle_ns", stage.host_ns},
          {"wait_ns", stage.wait_ns}};
}

Json hang_json(const Hang& hang) {
  return {{"group", hang.group},
          {"ranks", hang.group_size},
          {"sequence", hang.number - 1},
          {"open_ns", hang.waited_ns},
          {"parties", list_of(hang.parties, party_json)}};
}

}  // namespace utilyze::render
