#include "render/report/text_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "base/arithmetic.h"
#include "render/report/columns.h"
#include "report/units.h"
#include "trace/metrics.h"

namespace utilyze::render {
namespace {

/// The speed of light and the clocks. Unless the GPU is `alone`, only throttling is worth the room.
void write_device_notes(const DeviceRow& device, bool alone, TextWriter& out) {
  const Ceiling best = device.ceiling.value_or(Ceiling{});
  const auto words = [](const std::optional<Value>& now, std::optional<double> at_best) {
    return now && at_best ? fmt::format("{}% ({:.0f}% at the ceiling)", percent(now->pct), *at_best)
                          : "unknown";
  };
  if (alone && (best.compute_sol_pct || best.memory_sol_pct)) {
    const std::optional<Value> tensor = device.steady_counters[metric::kTensorActive];
    out.paragraph(
        fmt::format("Speed of light: compute {}, memory {}.",
                    tensor && !best.compute_sol_pct
                        ? marked_percent(kAtLeast, tensor->pct) + "%"
                        : words(device.steady_counters.compute_sol(), best.compute_sol_pct),
                    words(device.steady_counters.memory_sol(), best.memory_sol_pct)),
        Tone::kPlain, 2);
  }
  const Clocks clocks = device.clocks.value_or(Clocks{});
  const bool throttled = clocks.throttled_pct >= 1.0;
  if (!clocks.sm_mhz || !(alone || throttled)) {
    return;
  }
  std::string line = fmt::format("GPU {} worked at {:.0f} MHz", device.id, *clocks.sm_mhz);
  if (clocks.power_w && clocks.power_limit_w) {
    line += fmt::format(" and {:.0f} of {:.0f} W", *clocks.power_w, *clocks.power_limit_w);
  }
  if (throttled) {
    line += fmt::format(", throttled {:.0f}% of the time ({})", clocks.throttled_pct.value_or(0),
                        spaced(fmt::to_string(fmt::join(clocks.throttle_reasons, ", "))));
  }
  out.paragraph(line + ".", Tone::kFaint, 2);
}

/// A cost that lies within another finding's is shown in brackets, so that the column adds up.
std::string unless_counted(const Finding& finding, const std::string& text) {
  return finding.part_of.empty() ? text : "(" + text + ")";
}

// Neighbours that have the same reason give it once.
void write_unchecked(const Report& report, bool for_some_kernels, TextWriter& out) {
  std::vector<Unchecked> rows = report.unchecked;
  std::erase_if(rows,
                [&](const Unchecked& row) { return row.is_for_some_kernels != for_some_kernels; });
  std::vector<std::string> words;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if (row->reason != kNotApplicable && row->reason != kTakesKernels) {
      const bool is_shared = row + 1 != rows.end() && (row + 1)->reason == row->reason;
      words.push_back(is_shared ? row->id : fmt::format("{} ({})", row->id, row->reason));
    }
  }
  if (std::ranges::count(rows, kTakesKernels, &Unchecked::reason) != 0) {
    words.emplace_back("all causes that only kernels and copies show");
  }
  if (!words.empty()) {
    out.paragraph(fmt::format("Not checked{}: {}.", for_some_kernels ? " for some kernels" : "",
                              fmt::join(words, ", ")),
                  Tone::kFaint, 2);
  }
}

}  // namespace

void write_time_split(const Report& report, std::size_t top, TextWriter& out) {
  std::vector<DeviceRow> working = working_devices(report, top);
  if (working.empty()) {
    return;
  }
  std::uint64_t span = 0;
  std::uint64_t startup = 0;
  std::uint64_t doubtful = 0;
  std::uint64_t tracing = 0;
  for (DeviceRow& device : working) {
    span += device.span_ns;
    doubtful += device.doubtful_startup_ns();
    tracing += device.gaps.tracing_ns;
    const std::uint64_t whole_ns = std::exchange(device, device.after_startup()).span_ns;
    startup += whole_ns - device.span_ns;
  }
  out.blank_line();
  out.table(tabulate(time_split_columns(report), working, Output::kText));
  if (share(startup, span) >= 1) {
    out.paragraph(
        fmt::format(
            "This and the findings leave out start-up, which took {} ({:.0f}% of the span).",
            duration(startup / working.size()), share(startup, span)),
        Tone::kFaint);
  }
  if (share(doubtful, span) >= 5) {
    out.paragraph(
        fmt::format(
            "{:.0f}% of the span is idle before kernels stop being new, which may be start-up{}.",
            share(doubtful, span), report.amd_only ? "" : "; the ceiling leaves that out"),
        Tone::kFaint);
  }
  if (share(tracing, span - startup) >= 3) {
    out.paragraph(
        fmt::format(
            "About {:.0f} points of the idle time are the profiler's, and are in no finding.",
            share(tracing, span - startup)),
        Tone::kFaint);
  }
  for (const DeviceRow& device : first_of(report.devices, top)) {
    write_device_notes(device, report.devices.size() == 1, out);
  }
}

void write_first_fixes(const Report& report, TextWriter& out) {
  const auto has_line = [](const Finding& finding) { return !finding.lines.empty(); };
  if (std::ranges::none_of(report.findings, has_line)) {
    return;
  }
  const Columns<Finding> columns{
      {{.heading = "Fix first"}, &Finding::id},
      {{.heading = "At stake", .kind = Kind::kDuration},
       [](const Finding& finding) {
         return finding.has_no_cost()
                    ? Cell()
                    : Cell(finding.cost_ns)
                          .with_text(unless_counted(finding,
                                                    (finding.source == Source::kBound ? "≤" : "") +
                                                        duration(finding.cost_ns)));
       }},
      {{.heading = "%", .kind = Kind::kTag},
       [](const Finding& finding) {
         return finding.has_no_cost()
                    ? ""
                    : unless_counted(finding, fmt::format("{:.0f}", finding.share_pct));
       }},
      {{.heading = "Where", .kind = Kind::kName}, [&](const Finding& finding) {
         std::string where = report.lines.in_words(finding);
         // Shortening would cut out the layer, which is in the middle.
         constexpr std::size_t kRoom = 60;
         for (const SourceLine& other : finding.lines | std::views::drop(1)) {
           const std::string more = "; " + report.lines.place(other);
           where += where.size() + more.size() <= kRoom ? more : "";
         }
         return Cell(where);
       }}};
  out.blank_line();
  out.table(tabulate(columns, report.findings, Output::kText));
  for (const Finding& finding : report.findings) {
    if (!finding.part_of.empty()) {
      out.paragraph(fmt::format("{} is in brackets, as its gaps are also under {}.", finding.id,
                                fmt::join(finding.part_of, " and ")),
                    Tone::kFaint);
    }
  }
}

void write_findings(const Report& report, TextWriter& out) {
  if (report.kernel_ns == 0 && report.findings.empty() &&
      !(report.is_outside() && std::ranges::any_of(report.devices, &DeviceRow::span_ns))) {
    return;
  }
  out.blank_line();
  out.paragraph(report.findings.empty() ? "No findings" : "Findings, by time at stake",
                Tone::kHeading);
  for (const Finding& finding : report.findings) {
    const std::string stake =
        fmt::format(", {}{} ({:.0f}%)", finding.source == Source::kBound ? "up to " : "",
                    duration(finding.cost_ns), finding.share_pct);
    out.item(finding.id + (finding.has_no_cost() ? "" : stake) + ": " + finding.message,
             Tone::kHeading);
    for (const std::string& line : finding.evidence) {
      out.item(line, Tone::kPlain, 1);
    }
    out.item("Next: " + finding.next_step, Tone::kFaint, 1);
  }
  if (!report.on_largest_kernel.empty()) {
    out.paragraph(report.on_largest_kernel);
  }
  write_unchecked(report, false, out);
  write_unchecked(report, true, out);
}

}  // namespace utilyze::render
