// The gate's outcome for scripts. docs/ci.md gives its fields; they may grow but never change.
#include "render/format/json_values.h"
#include "render/gate/gate_report.h"
#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

Json with_change(Json object, const gate::Change& change) {
  object.update({{"verdict", name_or_null(change.verdict)},
                 {"unit", name_of(change.unit)},
                 {"base", rounded_or_null(change.base)},
                 {"new", rounded_or_null(change.next)},
                 {"change_pct", rounded_or_null(change.change_pct)},
                 {"noise_pct", rounded_or_null(change.noise_pct)},
                 {"explanation", or_null(change.explanation)}});
  return object;
}

Json counters_json(const gate::CounterChanges& changes) {
  Json object;
  for (const MetricInfo& info : metric::kNamed) {
    const auto [base, next, changed] =
        changes.contains(info.key) ? changes.at(info.key) : gate::CounterChange{};
    object[std::string(info.key)] = {{"base", value_json(base)},
                                     {"new", value_json(next)},
                                     {"changed", base && next ? Json(changed) : Json()}};
  }
  return object;
}

Json kernel_json(const gate::KernelChange& change) {
  Json object = with_change(
      {{"name", change.id}, {"short_name", change.label}, {"presence", name_of(change.presence)}},
      change);
  object.update({{"base_name", or_null(change.base_name)},
                 {"base_count", change.base_count},
                 {"new_count", change.next_count},
                 {"share_pct", rounded(change.share_pct)},
                 {"below_floor", change.below_floor},
                 {"only_in_startup", change.only_starts_up},
                 {"counters", counters_json(change.counters)}});
  return object;
}

Json part_json(const gate::Change& change) { return with_change({{"name", change.id}}, change); }

Json limit_json(const gate::LimitResult& result) {
  return {{"kernel", or_null(result.kernel)},
          {"key", result.key},
          {"limit", result.limit},
          {"value", rounded_or_null(result.value)},
          {"result", name_of(result.check)}};
}

}  // namespace

void write_gate_json(const gate::Outcome& outcome, std::ostream& out) {
  write_document({{"schema", 1},
                  {"exit_status", static_cast<int>(outcome.exit_status())},
                  {"verdict", name_or_null(outcome.verdict)},
                  {"summary", headline(outcome)},
                  {"obstacles", outcome.obstacles},
                  {"base_runs", outcome.base_runs},
                  {"new_runs", outcome.next_runs},
                  {"selection", or_null(outcome.selection)},
                  {"totals", list_of(outcome.totals,
                                     [](const gate::Change& change) {
                                       return with_change({{"id", change.id}}, change);
                                     })},
                  {"counters", counters_json(outcome.counters)},
                  {"kernels", list_of(outcome.kernels, kernel_json)},
                  {"layers", list_of(outcome.layers, part_json)},
                  {"operators", list_of(outcome.operators, part_json)},
                  {"limits", list_of(outcome.limits, limit_json)},
                  {"notes", outcome.notes}},
                 out);
}

}  // namespace utilyze::render
