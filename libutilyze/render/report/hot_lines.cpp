#include "render/report/hot_lines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/arithmetic.h"
#include "render/report/columns.h"

namespace utilyze::render {
namespace {

constexpr std::size_t kKernelsWithHotLines = 2;
constexpr std::size_t kHotLinesOfAKernel = 3;
constexpr double kMinHotKernelPct = 10;
constexpr double kMinHotLinePct = 5;

struct HotLine : StallLine {
  std::uint64_t of_samples = 0;
  std::string kernel{};
};

bool has_text_state(const std::vector<HotLine>& rows, TextState state) {
  return std::ranges::find(rows, state, &HotLine::text_state) != rows.end();
}

Columns<HotLine> hot_line_columns(const Report& report, const std::vector<HotLine>& rows) {
  Columns<HotLine> columns{
      {{.heading = "Source line", .kind = Kind::kName},
       [&report](const HotLine& row) { return report.lines.place(row.at); }},
      {{.heading = "% of samples", .kind = Kind::kCounter},
       [](const HotLine& row) { return share_of_samples(row.samples, row.of_samples); }},
      {{.heading = "Main stall", .kind = Kind::kName}, &HotLine::reason}};
  if (!std::ranges::all_of(rows, &std::string::empty, &HotLine::callee)) {
    columns.push_back(
        {{.heading = "Mostly in",
          .kind = Kind::kName,
          .description = "The inlined function of a library, or its file, that the line calls"},
         [](const HotLine& row) { return Cell(row.callee).with_text(row.callee); }});
  }
  if (has_text_state(rows, TextState::kRead)) {
    columns.push_back({{.heading = "Code", .kind = Kind::kCode},
                       [](const HotLine& row) { return Cell(row.text).with_text(row.text); }});
  }
  return columns;
}

void note_files(const Report& report, const std::vector<HotLine>& rows, TextState state,
                std::string_view why, Listing& listing) {
  std::set<std::string> files;
  for (const HotLine& row : rows) {
    if (row.text_state == state && row.at.line != 0) {
      files.insert(report.lines.place({row.at.file}));
    }
  }
  if (!files.empty()) {
    listing.notes.push_back({fmt::format("No text for {}: {} {}.", fmt::join(files, ", "),
                                         files.size() == 1 ? "the file" : "each file", why),
                             Tone::kFaint});
  }
}

Listing listing_of_lines(const Report& report, const Columns<HotLine>& columns,
                         const std::vector<HotLine>& rows) {
  Listing listing{tabulate(columns, rows, Output::kText)};
  note_files(report, rows, TextState::kChanged, "has changed since it was compiled or recorded",
             listing);
  note_files(report, rows, TextState::kUnreadable, "cannot be read here as source code", listing);
  return listing;
}

}  // namespace

Cell share_of_samples(std::uint64_t part, std::uint64_t all) {
  const double pct = share(part, all);
  return Value{pct, Source::kSampled,
               1.96 * std::sqrt(std::max(pct * (100 - pct), 100.0) / static_cast<double>(all))};
}

Listing list_source_lines(const Report& report, const Stalls& stalls) {
  if (!stalls.is_measured()) {
    return {};
  }
  std::vector<HotLine> rows;
  rows.reserve(stalls.lines.size());
  for (const StallLine& line : stalls.lines) {
    rows.push_back({line, stalls.samples});
  }
  return listing_of_lines(report, hot_line_columns(report, rows), rows);
}

Listing list_hot_lines(const Report& report) {
  std::vector<HotLine> rows;
  std::size_t kernels = 0;
  for (const KernelRow& kernel : report.kernels) {
    const Stalls& stalls = kernel.stalls;
    if (!stalls.is_measured() || stalls.lines.empty() ||
        share(kernel.charged.total_ns, report.kernel_ns) < kMinHotKernelPct ||
        ++kernels > kKernelsWithHotLines) {
      continue;
    }
    for (const StallLine& line : first_of(stalls.lines, kHotLinesOfAKernel)) {
      if (share(line.samples, stalls.samples) >= kMinHotLinePct) {
        rows.push_back({line, stalls.samples, label_of(kernel)});
      }
    }
  }
  if (!has_text_state(rows, TextState::kRead) && !has_text_state(rows, TextState::kChanged)) {
    return {};
  }
  Columns<HotLine> columns = hot_line_columns(report, rows);
  columns.insert(columns.begin(),
                 {{.heading = "Hot lines of", .kind = Kind::kName}, &HotLine::kernel});
  return listing_of_lines(report, columns, rows);
}

}  // namespace utilyze::render
