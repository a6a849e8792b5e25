#include "render/report/view.h"

#include <algorithm>

#include "base/wildcard.h"
#include "render/report/columns.h"
#include "render/report/tables.h"
#include "trace/unit_counters.h"

namespace utilyze::render {

std::vector<std::string> sort_keys() {
  std::vector<std::string> keys;
  const auto add = [&](const auto& column) {
    const std::string& key = column.info.sort_key;
    if (!key.empty() && std::ranges::find(keys, key) == keys.end()) {
      keys.push_back(key);
    }
  };
  std::ranges::for_each(range_columns({}), add);
  std::ranges::for_each(kernel_columns({}), add);
  std::ranges::for_each(group_columns({}, dimension_named("line")), add);
  for (const MetricInfo& info : metric::kNamed) {
    add(Column<Counters>{{.sort_key = std::string(info.key)}, nullptr});
  }
  return keys;
}

void filter_kernels(Report& report, const std::string& name) {
  const std::string pattern = "*" + name + "*";
  std::erase_if(report.kernels, [&](const KernelRow& row) {
    return !matches(pattern, row.name) && !matches(pattern, row.mangled_name) &&
           !matches(pattern, row.short_name);
  });
  report.selection += (report.selection.empty() ? "name " : "; name ") + name;
}

void sort_rows(Report& report, const std::string& key) {
  sort_by(key, kernel_columns(report), report.kernels);
  sort_by(key, range_columns(report), report.ranges);
  Columns<ShapeRow> shape_figures;
  append_columns(shape_figures, launch_columns(report), [](const ShapeRow& row) { return &row; });
  for (KernelRow& kernel : report.kernels) {
    sort_by(key, shape_figures, kernel.shapes);
  }
}

}  // namespace utilyze::render
