#include "render/html/html.h"

#include <algorithm>

#include "analysis/analyzer.h"
#include "base/text.h"
#include "render/export/export.h"
#include "render/format/caveats.h"
#include "render/html/chart_data.h"
#include "render/html/markup.h"
#include "render/html/page_data.h"
#include "render/memory/memory_document.h"

namespace utilyze::render {
namespace {

// With the script and the style, no page reaches 5 MB.
constexpr std::size_t kReportBytes = 2'000'000;
constexpr std::size_t kTimelineBytes = 2'300'000;
constexpr std::size_t kMemoryBytes = 500'000;
constexpr std::size_t kDocumentBytes = 3'000'000;

constexpr std::size_t kMaxTimelineDevices = 32;

std::string file_name(const std::string& path) {
  return valid_utf8(path.substr(path.rfind('/') + 1), 80);
}

ChartFrame frame_of(const analysis::AnalysedTraces& traces, const Selection& selection,
                    Time origin) {
  ChartFrame frame{origin, {}, {}};
  const auto at = [&](std::uint64_t offset) {
    return frame.origin + std::min(offset, ~frame.origin);
  };
  frame.period = {selection.from_ns ? at(*selection.from_ns) : 0,
                  at(selection.until_ns.value_or(analysis::kEndOfTime))};
  std::ranges::transform(traces.paths, std::back_inserter(frame.traces), file_name);
  return frame;
}

std::string title_of(const Report& report, const std::vector<import::Input>& inputs) {
  const std::string program = report.processes.empty() ? "" : report.processes.front().program;
  std::string files = inputs.empty() ? "summary" : std::to_string(inputs.size()) + " traces";
  files = inputs.size() == 1 ? file_name(inputs.front().path) : files;
  return (program.empty() ? "" : program + " · ") + files;
}

std::set<DeviceId> devices_to_draw(const Report& report) {
  std::set<DeviceId> devices;
  for (const DeviceRow& device : report.devices) {
    const Processor gpu = Processor::gpu(device.id);
    const auto involves_it = [&](const auto& row) { return row.from == gpu || row.to == gpu; };
    if (devices.size() < kMaxTimelineDevices &&
        (device.span_ns != 0 ||
         std::ranges::any_of(report.unified_memory.migrations, involves_it))) {
      devices.insert(device.id);
    }
  }
  return devices;
}

void write_memory_chart(const Report& report, const analysis::AnalysedTraces& traces,
                        const ChartFrame& frame, std::ostream& out) {
  const UnifiedMemory& memory = report.unified_memory;
  if (!memory.migrations.empty() || !memory.residency.empty()) {
    write_data("memory", "text/plain",
               memory_data(analysis::ownership_overview(traces, frame.period), report, frame,
                           kMemoryBytes),
               out);
  }
}

}  // namespace

void write_html_report(const Report& report, std::vector<import::Input>& inputs,
                       const Selection& selection, std::optional<Time> origin, std::ostream& out) {
  const analysis::AnalysedTraces traces = traces_of(report, inputs);
  const Time first_work = analysis::origin_of(traces);
  ChartFrame frame = frame_of(traces, selection, origin.value_or(first_work));
  begin_page(title_of(report, inputs), incomplete_warning(report), out);
  write_data("report", "application/json", report_data(report, frame.origin, kReportBytes), out);
  write_memory_chart(report, traces, frame, out);

  // Pages may move before the first work, but the timeline begins with it.
  frame.period.start = std::max(frame.period.start, first_work);
  for (import::Input& input : inputs) {
    analysis::narrow_to_work(input.reader, frame.period.start, frame.period.end);
  }
  write_data(
      "timeline", "text/plain",
      timeline_data(analysis::timeline_overview(traces, devices_to_draw(report), frame.period),
                    report, frame, kTimelineBytes),
      out);
  end_page(out);
}

void write_html_memory(const Report& report, std::optional<std::uint64_t> address,
                       std::vector<import::Input>& inputs, std::ostream& out) {
  const analysis::AnalysedTraces traces = traces_of(report, inputs);
  const ChartFrame frame = frame_of(traces, {}, analysis::origin_of(traces));
  begin_page(
      title_of(report, inputs),
      incomplete_warning(report, "faults and migrations may be missing. See the last section."),
      out);
  write_sections(memory_document(report, address, frame.origin), kDocumentBytes, out);
  write_memory_chart(report, traces, frame, out);
  end_page(out);
}

void write_as_html(std::string_view title, const Document& document, std::ostream& out) {
  begin_page(title, "", out);
  write_sections(document, kDocumentBytes, out);
  end_page(out);
}

}  // namespace utilyze::render
