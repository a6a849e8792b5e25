// Cuts JSON reports down to the fields that a baseline needs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gate/json_text.h"
#include "gate/saved_runs.h"
#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze::gate {
namespace {

constexpr std::size_t kMaxShapes = 3;

using Keys = std::vector<std::string_view>;

Json only(const Json& object, const Keys& keys) {
  Json kept = Json::object();
  for (const std::string_view key : keys) {
    if (const auto found = object.find(key); found != object.end() && !found->is_null()) {
      kept[std::string(key)] = *found;
    }
  }
  return kept;
}

Json with_counters(const Json& object, Keys keys) {
  for (const MetricInfo& info : metric::kNamed) {
    keys.push_back(info.key);
  }
  return only(object, keys);
}

std::string on_one_line(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string kernel_line(const Json& row) {
  Json kernel =
      with_counters(row, {"name", "mangled_name", "short_name", "count", "total_ns", "median_ns",
                          "trimmed_total_ns", "trimmed_error_ns", "measured_launches", "charged_ns",
                          "charged_trimmed_ns", "charged_error_ns", "limit", "place"});
  if (const Json lines = row.value("lines", Json()); !lines.empty()) {
    kernel["lines"].push_back(only(lines.front(), {"file", "line", "function"}));
  }
  Json most_registers;
  for (const Json& shape : row.value("shapes", Json())) {
    const Json kept = only(shape, {"grid", "block", "registers", "shared_bytes"});
    const Json registers = kept.value("registers", Json());
    if (Json& shapes = kernel["shapes"]; shapes.size() < kMaxShapes || most_registers < registers) {
      shapes.push_back(kept);
      most_registers = std::max(most_registers, registers);
    }
  }
  return on_one_line(kernel);
}

std::string run_lines(const Json& report) {
  Json run = only(report, {"complete", "losses", "selection", "cut_by_time", "missing_ranks",
                           "transfers", "unified_memory"});
  for (const Json& notice : report.value("notices", Json())) {
    if (only(notice, {"source"}).value("source", Json()) == source::kSelection) {
      run["notices"].push_back(only(notice, {"source", "message"}));
    } else if (const Json code = only(notice, {"code"}).value("code", Json());
               code == kGpuFaultsNotRecorded || code == kCpuFaultsNotRecorded ||
               code == kEndedAtDuration || code == kCopiesNotRecorded) {
      run["notices"].push_back(only(notice, {"code"}));
    }
  }
  if (const Json recording = only(report.value("recording", Json()), {"excerpt", "summarised"});
      std::ranges::find(recording, Json(true)) != recording.end()) {
    run["recording"] = recording;
  }
  run["devices"] = Json::array();
  for (const Json& device : report.at("devices")) {
    run["devices"].push_back(
        with_counters(device, {"name", "busy_ns", "idle_ns", "paused_ns", "time", "clocks"}));
  }
  for (const Json& loop : report.value("steps", Json())) {
    run["steps"].push_back(only(
        loop, {"device", "kind", "source", "main", "count", "timed_count", "work_pct", "median_ns",
               "spread_ns", "gpu_ns", "kernel_count", "time", "all_work", "flops_pct"}));
  }
  for (const Json& line : report.value("lines", Json())) {
    const Json kept = only(line, {"file", "line", "function", "idle_ns", "startup_idle_ns"});
    if (kept.value("idle_ns", Json()) != kept.value("startup_idle_ns", Json())) {
      run["lines"].push_back(kept);
    }
  }
  std::vector<std::string> kernels;
  std::ranges::transform(report.at("kernels"), std::back_inserter(kernels), kernel_line);
  std::string head = on_one_line(run);
  head.pop_back();
  return fmt::format("{},\"kernels\":[\n{}\n]}}", head, fmt::join(kernels, ",\n"));
}

}  // namespace

std::string baseline_of(const std::vector<std::string>& texts) {
  std::vector<std::string> runs;
  for (const std::string& text : texts) {
    const Result<Json> document = parse_json(text);
    if (document->contains("runs")) {
      std::ranges::transform(document->at("runs"), std::back_inserter(runs), run_lines);
    } else {
      runs.push_back(run_lines(*document));
    }
  }
  return fmt::format("{{\"schema\":1,\"runs\":[\n{}\n]}}\n", fmt::join(runs, ",\n"));
}

}  // namespace utilyze::gate
