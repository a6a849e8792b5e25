#include "findings/line_evidence.h"

#include <fmt/format.h>

#include <algorithm>

#include "findings/rules.h"

namespace utilyze {

std::string where_idle(const Report& report, const LineShare& line, bool is_sampled) {
  if (!is_sampled) {
    return "before work from " + report.lines.in_words(line.at);
  }
  return "in " + report.lines.in_words(line.at) +
         (line.callee.empty() ? "" : " (" + line.callee + ")");
}

std::string where_launched(const Report& report, const KernelRow& kernel) {
  if (kernel.lines.empty()) {
    return {};
  }
  const LineShare& first = kernel.lines.front();
  const double part = share(first.amount, kernel.charged.total_ns);
  return fmt::format(", {}at {}", part >= 90 ? "" : fmt::format("{:.0f}% ", part),
                     report.lines.place(first.at));
}

std::vector<SourceLine> lines_with_most(const Report& report,
                                        const std::function<double(const GroupRow&)>& amount_of) {
  std::vector<const GroupRow*> rows;
  double all = 0;
  for (const GroupRow& row : report.rows_by("line")) {
    rows.push_back(&row);
    all += amount_of(row);
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const GroupRow* row) { return amount_of(*row); });
  std::vector<SourceLine> lines;
  for (const GroupRow* row : rows) {
    if (amount_of(*row) > (lines.empty() ? 0 : all / 10) && lines.size() < kMaxEvidence) {
      lines.push_back(row->at);
    }
  }
  return lines;
}

}  // namespace utilyze
