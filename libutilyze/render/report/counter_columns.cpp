// The counters' columns, which kernels, shapes, ranges and devices share.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "render/report/columns.h"
#include "trace/unit_counters.h"

namespace utilyze::render {
namespace {

/// Text has a column for the first so many of the named counters.
constexpr std::size_t kCountersInText = 5;

Column<Counters> column_of(const MetricInfo& info, const std::string& heading) {
  const std::string key(info.key);
  return {{.key = key,
           .heading = heading,
           .kind = Kind::kCounter,
           .sort_key = key,
           .description = fmt::format("{}: {}", info.label, info.description)},
          [key](const Counters& counters) { return counters[key]; }};
}

bool was_collected(const Report& report, const MetricInfo& info) {
  const auto has_it = [&](const auto& row) { return row.counters[info.key].has_value(); };
  return std::ranges::any_of(report.devices, has_it) || std::ranges::any_of(report.kernels, has_it);
}

ColumnInfo own_metric(const std::string& name, Kind kind, const char* description) {
  // CUPTI's names have one of these, which no other key has. Any other name could be a column's.
  const bool is_cupti_name =
      name.find("__") != std::string::npos || name.find('.') != std::string::npos;
  return {.key = is_cupti_name ? name : "metric_" + name,
          .heading = name,
          .kind = kind,
          .description = description,
          .page_only = true};
}

void add_own_metrics(const Report& report, Columns<Counters>& columns) {
  for (const std::string& name : report.metrics) {
    if (!metric::is_named(name)) {
      columns.push_back({own_metric(name, Kind::kCounter, "Percent of peak"),
                         [name](const Counters& counters) { return counters[name]; }});
      if (metric::find_unit_counter(name) != nullptr) {
        columns.back().info.heading.clear();  // People get it under its own heading.
      }
    }
  }
  std::set<std::string> means;
  const auto add_means = [&](const auto& row) {
    for (const auto& [name, mean] : row.counters.means) {
      means.insert(name);
    }
  };
  std::ranges::for_each(report.devices, add_means);
  std::ranges::for_each(report.kernels, add_means);
  for (const std::string& name : means) {
    columns.push_back(
        {own_metric(name, Kind::kNumber, "The mean per sample of a GPU, or per launch of a kernel"),
         [name](const Counters& counters) {
           const auto mean = counters.means.find(name);
           return mean == counters.means.end()
                      ? Cell()
                      : Cell(mean->second).with_text(fmt::format("{:.6g}", mean->second));
         }});
  }
}

}  // namespace

Columns<Counters> counter_columns(const Report& report, Headings headings) {
  Columns<Counters> columns;
  for (const MetricInfo& info : std::span(metric::kNamed).first(kCountersInText)) {
    const bool shown = !info.optional || was_collected(report, info);
    const std::string heading =
        nvidia_heading(report, headings == Headings::kWide ? info.label : info.heading);
    columns.push_back(column_of(info, shown ? heading : ""));
  }
  add_own_metrics(report, columns);
  for (Column<Counters>& column : unit_columns(report)) {
    column.info.page_only = true;
    columns.push_back(std::move(column));
  }
  return columns;
}

Columns<Counters> unit_columns(const Report& report) {
  Columns<Counters> columns;
  for (const MetricInfo& info : std::span(metric::kNamed).subspan(kCountersInText)) {
    if (was_collected(report, info)) {
      columns.push_back(column_of(info, std::string(info.heading)));
    }
  }
  return columns;
}

}  // namespace utilyze::render
