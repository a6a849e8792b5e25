#include "utilyze-report/view.h"

#include <algorithm>

#include "analysis/selection.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

double number_for(const std::string& key, const analysis::Timing& timing,
                  const analysis::Counters& counters) {
  if (const auto* metric = std::ranges::find(metric::kBuiltIn, key);
      metric != metric::kBuiltIn.end()) {
    const auto& value = counters.values.at(metric - metric::kBuiltIn.begin());
    return value ? value->pct : -1;
  }
  static const std::map<std::string, std::uint64_t analysis::Timing::*> kParts{
      {"total", &analysis::Timing::total_ns},
      {"count", &analysis::Timing::count},
      {"median", &analysis::Timing::median_ns},
      {"max", &analysis::Timing::max_ns}};
  return static_cast<double>(timing.*kParts.at(key));
}

}  // namespace

std::vector<std::string> sort_keys() {
  std::vector<std::string> keys{"total", "count", "median", "max", "name"};
  keys.insert(keys.end(), metric::kBuiltIn.begin(), metric::kBuiltIn.end());
  return keys;
}

void filter_kernels(analysis::Report& report, const std::string& name) {
  const std::string pattern = "*" + name + "*";
  std::erase_if(report.kernels, [&](const analysis::KernelRow& row) {
    return !analysis::matches(pattern, row.name) && !analysis::matches(pattern, row.mangled_name) &&
           !analysis::matches(pattern, row.short_name);
  });
  report.selection += (report.selection.empty() ? "name " : "; name ") + name;
}

void sort_rows(analysis::Report& report, const std::string& key) {
  if (key == "name") {
    std::ranges::stable_sort(report.kernels, {}, &analysis::KernelRow::short_name);
    std::ranges::stable_sort(report.ranges, {}, &analysis::RangeRow::name);
    return;
  }
  const auto of_launches = [&](const analysis::LaunchSummary& row) {
    return number_for(key, row.timing, row.counters);
  };
  std::ranges::stable_sort(report.kernels, std::greater(), of_launches);
  for (analysis::KernelRow& kernel : report.kernels) {
    std::ranges::stable_sort(kernel.shapes, std::greater(), of_launches);
  }
  std::ranges::stable_sort(report.ranges, std::greater(), [&](const analysis::RangeRow& row) {
    return number_for(key, {.count = row.count, .total_ns = row.kernel_ns + row.transfer_ns},
                      row.counters);
  });
}

}  // namespace utilyze::render
