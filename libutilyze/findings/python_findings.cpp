// The findings that blame Python itself: its GIL and its garbage collector.

#include <fmt/format.h>

#include <algorithm>

#include "findings/line_evidence.h"
#include "findings/rules.h"
#include "report/units.h"

namespace utilyze {
namespace {

constexpr double kMinHolderLinePct = 10;

/// With its cost, and the lines at which the GIL was held. `verb` goes between a time and a line.
std::optional<Finding> finding_of(const Report& report, HoldUp Gaps::* cause, const char* verb) {
  const auto cost_of = [cause](const DeviceRow& device) { return (device.gaps.*cause).ns; };
  Finding finding{.cost_ns = total_of(report.devices, cost_of)};
  if (finding.cost_ns == 0) {
    return std::nullopt;
  }
  const DeviceRow& worst = *std::ranges::max_element(report.devices, {}, cost_of);
  const HoldUp& hold_up = worst.gaps.*cause;
  finding.evidence.push_back(fmt::format("the GPU idles {} while the thread \"{}\" {}",
                                         per_step(report, worst, hold_up.ns), hold_up.thread,
                                         verb));
  for (const LineShare& line : hold_up.lines) {
    if (const double pct = share(line.amount, hold_up.ns);
        pct >= kMinHolderLinePct && finding.lines.size() < kMaxEvidence) {
      finding.callee = finding.lines.empty() ? line.callee : finding.callee;
      finding.lines.push_back(line.at);
      finding.evidence.push_back(
          fmt::format("{:.0f}% of that {}", pct, where_idle(report, line, true)));
    }
  }
  add_doubt_of_readings(worst, finding);
  return finding;
}

}  // namespace

std::uint64_t held_up_in_slow_steps(const DeviceRow& device) {
  const Gaps& gaps = device.gaps;
  return gaps.gil.ns + gaps.collection.ns -
         std::min(gaps.gil.usual_ns + gaps.collection.usual_ns, gaps.gil.ns + gaps.collection.ns);
}

std::optional<Finding> gil_contention(const Report& report) {
  std::optional<Finding> finding = finding_of(report, &Gaps::gil, "has the GIL");
  if (finding) {
    finding->message =
        "The thread that launches the work waits for Python's GIL, which another thread holds.";
    finding->next_step =
        "Move that thread's work into a process of its own, or into a library that releases the "
        "GIL. "
        "More threads would make it worse.";
  }
  return finding;
}

std::optional<Finding> garbage_collection(const Report& report) {
  std::optional<Finding> finding = finding_of(report, &Gaps::collection, "collects");
  if (finding) {
    finding->message =
        "Python's garbage collector stops all threads, and the GPU runs out of work.";
    finding->next_step =
        "Call gc.freeze() after set-up, so that collections skip what lives on. If the program "
        "calls "
        "gc.collect() itself, call it less often.";
  }
  return finding;
}

}  // namespace utilyze
