// The chart of step times, as data for the page's script.
#include "render/html/page_data.h"

#include <algorithm>
#include <span>

#include "render/format/table.h"
#include "report/units.h"

namespace utilyze::render {
namespace {

constexpr std::size_t kMaxCharts = 2;
constexpr std::size_t kMaxBars = 300;

}  // namespace

Json step_charts(const Report& report, Time origin) {
  Json charts = Json::array();
  for (const LoopRow& loop : first_of(report.loops, kMaxCharts)) {
    if (loop.steps.empty()) {
      continue;
    }
    const std::size_t per_bar = (loop.steps.size() + kMaxBars - 1) / kMaxBars;
    Json bars = Json::array();
    for (std::span rest(loop.steps); !rest.empty();) {
      const std::span<const Step> group = rest.first(std::min(per_bar, rest.size()));
      const Step& step = *std::ranges::max_element(group, {}, &Step::ns);
      bars.push_back(
          {step.number, step.start - std::min(origin, step.start), step.ns, name_of(step.state)});
      rest = rest.subspan(group.size());
    }
    charts.push_back(
        {{"device", loop.device},
         {"kind", spaced(name_of(loop.kind))},
         {"median_ns", loop.median_ns},
         {"is_every_step",
          bars.size() == (report.recording.has_summary ? loop.steps.size() : loop.count)},
         {"bars", std::move(bars)}});
  }
  return charts;
}

}  // namespace utilyze::render
