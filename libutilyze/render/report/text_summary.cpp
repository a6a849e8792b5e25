#include "render/report/text_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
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
    const std::optional<Value> tensor = device.counters[metric::kTensorActive];
    out.paragraph(fmt::format("Speed of light: compute {}, memory {}.",
                              tensor && !best.compute_sol_pct
                                  ? marked_percent(kAtLeast, tensor->pct) + "%"
                                  : words(device.counters.compute_sol(), best.compute_sol_pct),
                              words(device.counters.memory_sol(), best.memory_sol_pct)),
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

const char* what_leaves_out_startup(bool has_ceiling, bool has_steps) {
  if (has_ceiling) {
    return has_steps ? "; the ceiling and the findings leave that out"
                     : "; the ceiling leaves that out";
  }
  return has_steps ? "; the findings leave that out" : "";
}

}  // namespace

void write_time_split(const Report& report, std::size_t top, TextWriter& out) {
  const std::vector<DeviceRow> working = working_devices(report, top);
  double startup = 0;
  double span = 0;
  for (const DeviceRow& device : working) {
    startup += static_cast<double>(device.span_ns - device.steady_span_ns());
    span += static_cast<double>(device.span_ns);
  }
  if (working.empty()) {
    return;
  }
  out.blank_line();
  out.table(tabulate(time_split_columns(report), working, Output::kText));
  for (const DeviceRow& device : first_of(report.devices, top)) {
    write_device_notes(device, report.devices.size() == 1, out);
  }
  if (share(startup, span) >= 5) {
    const bool has_steps = std::ranges::any_of(working, &DeviceRow::has_steady_state);
    out.paragraph(
        fmt::format("{:.0f}% of the span is idle during start-up{}.", share(startup, span),
                    what_leaves_out_startup(!report.amd_only, has_steps)),
        Tone::kFaint);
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
         return Cell(finding.cost_ns)
             .with_text((finding.source == Source::kBound ? "≤" : "") + duration(finding.cost_ns));
       }},
      {{.heading = "%", .kind = Kind::kTag},
       [](const Finding& finding) { return fmt::format("{:.0f}", finding.share_pct); }},
      {{.heading = "Where", .kind = Kind::kName}, [&](const Finding& finding) {
         if (!has_line(finding)) {
           return Cell();
         }
         const SourceLine& first = finding.lines.front();
         std::string where = report.lines.in_words(first);
         for (const SourceLine& other : std::span(finding.lines).subspan(1)) {
           where += "; " + report.lines.place(other);
         }
         return Cell(where);
       }}};
  out.blank_line();
  out.table(tabulate(columns, report.findings, Output::kText));
}

void write_findings(const Report& report, TextWriter& out) {
  if (report.kernel_ns == 0 && report.findings.empty()) {
    return;
  }
  out.blank_line();
  out.paragraph(report.findings.empty() ? "No findings" : "Findings, by time at stake",
                Tone::kHeading);
  for (const Finding& finding : report.findings) {
    out.item(fmt::format("{}, {}{} ({:.0f}%): {}", finding.id,
                         finding.source == Source::kBound ? "up to " : "",
                         duration(finding.cost_ns), finding.share_pct, finding.message),
             Tone::kHeading);
    for (const std::string& line : finding.evidence) {
      out.item(line, Tone::kPlain, 1);
    }
    out.item("Next: " + finding.next_step, Tone::kFaint, 1);
  }
  // Neighbours that have the same reason give it once.
  std::vector<std::string> unchecked;
  for (auto row = report.unchecked.begin(); row != report.unchecked.end(); ++row) {
    const auto& [id, reason] = *row;
    if (reason != kNotApplicable) {
      const bool is_shared = row + 1 != report.unchecked.end() && (row + 1)->reason == reason;
      unchecked.push_back(is_shared ? std::string(id) : fmt::format("{} ({})", id, reason));
    }
  }
  if (!unchecked.empty()) {
    out.paragraph(fmt::format("Not checked: {}.", fmt::join(unchecked, ", ")), Tone::kFaint, 2);
  }
}

}  // namespace utilyze::render
