// The columns that PC sampling gives kernels and device functions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "render/report/columns.h"

namespace utilyze::render {
namespace {

/// Neither column is shortened with the names, so each has a limit of its own.
constexpr std::size_t kMaxReasonBytes = 20;
constexpr std::size_t kMaxFileBytes = 18;

std::string at_most(const std::string& text, std::size_t bytes) {
  return text.size() <= bytes ? text : valid_utf8(text, bytes - 1) + "…";
}

Cell main_stall_cell(const Stalls& stalls) {
  if (!stalls.is_measured()) {
    return stalls.samples == 0 ? Cell()
                               : Cell().with_text("too few samples").with_tone(Tone::kFaint);
  }
  const StallShare& main = stalls.reasons.front();
  return Cell(main.reason)
      .with_text(fmt::format("{} {:.0f}%", at_most(main.reason, kMaxReasonBytes),
                             share(main.samples, stalls.samples)));
}

Cell hottest_line_cell(const Stalls& stalls) {
  if (!stalls.is_measured() || stalls.lines.empty()) {
    return {};
  }
  const SourceLine& at = stalls.lines.front().at;
  const std::string line = at.line == 0 ? "" : fmt::format(":{}", at.line);
  return Cell(at.file + line).with_text(at_most(Lines().place({at.file}), kMaxFileBytes) + line);
}

}  // namespace

Columns<Stalls> stall_columns(const Report& report) {
  const bool has_lines = std::ranges::any_of(
      report.kernels, [](const KernelRow& kernel) { return !kernel.stalls.lines.empty(); });
  return {{{.key = "stall_reason",
            .heading = "Main stall",
            .description = "The state in which PC sampling found its warps most often"},
           main_stall_cell},
          {{.key = "stall_pct", .kind = Kind::kPercent},
           [](const Stalls& stalls) {
             return stalls.is_measured()
                        ? Cell(share(stalls.reasons.front().samples, stalls.samples))
                        : Cell();
           }},
          {{.key = "hottest_line",
            .heading = has_lines ? "Hottest line" : "",
            .description = "The line of its source with the most PC samples",
            .drop_order = 1},
           hottest_line_cell},
          {{.key = "stall_samples", .kind = Kind::kCount}, &Stalls::samples}};
}

bool stalls_replace_counters(const Report& report) {
  return report.has_stalls && std::ranges::none_of(report.devices, [](const DeviceRow& device) {
           return device.sampled_pct > 0.0 || device.stalled;
         });
}

std::string stall_key(std::span<const KernelRow> kernels) {
  std::vector<std::string> entries;
  for (const KernelRow& kernel : kernels) {
    const std::string reason =
        kernel.stalls.is_measured() ? kernel.stalls.reasons.front().reason : "";
    const std::string entry = fmt::format("{}: {}.", reason, meaning_of_stall(reason));
    if (!meaning_of_stall(reason).empty() && std::ranges::find(entries, entry) == entries.end()) {
      entries.push_back(entry);
    }
  }
  return fmt::format("A stall is a share of the kernel's PC samples. {}", fmt::join(entries, " "));
}

}  // namespace utilyze::render
