// `utilyze doctor`: prints the checks.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/terminal.h"
#include "render/format/layout.h"
#include "report/units.h"
#include "trace/vocabulary.h"
#include "utilyze/commands.h"
#include "utilyze/doctor/checks.h"

namespace utilyze::live {
namespace {

using render::Line;
using render::TextLines;
using render::Tone;

constexpr std::size_t kVerdictWidth = 9;
constexpr std::size_t kMargin = 26;

/// The verdict and the subject. A GPU's checks are indented under the line that names the GPU.
std::string label_of(const Check& check) {
  std::string subject = spaced(check.subject);
  if (check.gpu) {
    subject = check.subject == "gpu" ? fmt::format("{} {}", subject, *check.gpu) : "  " + subject;
  }
  return fmt::format("{:<{}}{}", name_of(check.verdict), kVerdictWidth, subject);
}

void add_check(const Check& check, TextLines& out) {
  std::string label = label_of(check);
  TextLines lines;
  add_paragraph(check.message, Tone::kPlain, render::kDefaultWidth - kMargin, lines);
  if (!check.fix.empty()) {
    add_paragraph("Fix: " + check.fix, Tone::kHeading, render::kDefaultWidth - kMargin, lines);
  }
  for (Line& line : lines) {
    label.resize(kMargin, ' ');
    line.insert(line.begin(), {label, check.fix.empty() ? Tone::kPlain : Tone::kWarning});
    out.push_back(line);
    label.clear();
  }
}

}  // namespace

int doctor(Format format) {
  const std::vector<Check> checks = run_checks();
  TextLines lines;
  for (const Check& check : checks) {
    add_check(check, lines);
  }
  const bool is_printed = print(
      format == Format::kJson ? as_json(checks) : as_text(lines, wants_colour(STDOUT_FILENO)));
  const bool failed = std::ranges::count(checks, Verdict::kFailed, &Check::verdict) != 0;
  return failed || !is_printed ? kFailure : kFine;
}

}  // namespace utilyze::live
