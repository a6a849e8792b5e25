#include "render/report/text_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "render/format/caveats.h"
#include "render/memory/memory_document.h"
#include "render/report/columns.h"
#include "render/report/hot_lines.h"
#include "render/report/kernel_detail.h"
#include "render/report/recording_tables.h"
#include "render/report/tables.h"
#include "render/report/text_summary.h"
#include "report/rank_words.h"
#include "report/units.h"
#include "trace/unit_counters.h"

namespace utilyze::render {
namespace {

constexpr std::size_t kListedProcesses = 4;
constexpr std::size_t kMaxSideTableRows = 8;
constexpr std::size_t kMaxKernelsInFull = 4;

void write_processes(const Report& report, TextWriter& out) {
  if (report.processes.size() > kListedProcesses) {
    out.paragraph(grouped(report.processes.size()) + " processes");
  } else {
    for (const ProcessRow& process : report.processes) {
      out.paragraph(
          fmt::format("{}: {}{}{}{}", process.path,
                      process.program.empty() ? "" : process.program + ", ", label_of(process),
                      process.rank ? fmt::format(", rank {}", *process.rank) : "",
                      process.job.empty() ? "" : ", job " + process.job),
          Tone::kPlain, 2);
    }
  }
  if (!report.missing_ranks.empty()) {
    out.paragraph("Missing ranks: " + as_intervals(report.missing_ranks), Tone::kWarning, 2);
  }
  if (!report.selection.empty()) {
    out.paragraph("Only: " + report.selection, Tone::kPlain, 2);
  }
}

void write_listing(const Listing& listing, TextWriter& out) {
  out.blank_line();
  if (!listing.table.rows.empty() || listing.notes.empty()) {
    out.table(listing.table);
  }
  for (const Span& note : listing.notes) {
    out.paragraph(note.text, note.tone);
  }
}

void write_if_any(const Listing& listing, TextWriter& out) {
  if (!listing.table.rows.empty()) {
    write_listing(listing, out);
  }
}

/// These do not fit on a line beside the other counters, so they are listed only to show an order.
void write_unit_counters(const Report& report, const View& view, TextWriter& out) {
  Columns<Counters> units = unit_columns(report);
  const auto is_sorted_by = [&](const Column<Counters>& one) { return one.info.key == view.sort; };
  if (!units.empty() && view.sort == metric::kIssueActive) {
    const Columns<Counters> all = counter_columns(report);
    units.insert(units.begin(), *std::ranges::find_if(all, is_sorted_by));
  }
  if (std::ranges::none_of(units, is_sorted_by)) {
    return;
  }
  for (int order = 0; Column<Counters>& column : units) {
    column.info.drop_order = is_sorted_by(column) ? 0 : ++order;
  }
  Columns<KernelRow> columns{kernel_columns(report).front()};
  append_columns(columns, units, [](const KernelRow& row) { return &row.counters; });
  write_if_any({tabulate(columns, report.kernels, Output::kText, view.top)}, out);
}

void write_stalls(const Report& report, const View& view, TextWriter& out) {
  const std::size_t top = view.top;
  if (report.has_stalls && !stalls_replace_counters(report)) {
    Columns<KernelRow> columns{kernel_columns(report).front()};
    append_columns(columns, stall_columns(report),
                   [](const KernelRow& row) { return &row.stalls; });
    write_if_any({tabulate(columns, report.kernels, Output::kText, top),
                  {{stall_key(first_of(report.kernels, top)), Tone::kFaint}}},
                 out);
  }
  if (!view.by_name || report.kernels.size() > kMaxKernelsInFull) {
    write_if_any(list_hot_lines(report), out);
  }
  write_if_any(list_device_functions(report, top, Output::kText), out);
}

void write_in_full(const Report& report, const KernelRow& kernel, TextWriter& out) {
  const KernelDetail detail = detail_of(report, kernel);
  const Timing& timing = kernel.timing;
  out.blank_line();
  out.paragraph(label_of(kernel), Tone::kHeading, 2);
  out.paragraph(
      fmt::format("{} launch{} of {} to {}, with a median of {}; {:.1f}% of the kernels' time.",
                  grouped(timing.count), timing.count == 1 ? "" : "es", duration(timing.min_ns),
                  duration(timing.max_ns), duration(timing.median_ns),
                  share(kernel.charged.total_ns, report.kernel_ns)),
      Tone::kPlain, 2);
  for (const std::string& fact : detail.facts) {
    out.paragraph(fact, Tone::kPlain, 2);
  }
  if (!kernel.lines.empty()) {
    out.paragraph("Launched most at " + report.lines.in_words(kernel.lines.front().at) + ".",
                  Tone::kPlain, 2);
  }
  for (const Listing& listing : detail.listings) {
    write_listing(listing, out);
  }
  if (!detail.roofline.empty()) {
    out.blank_line();
    out.paragraph(detail.roofline, Tone::kPlain, 2);
  }
  if (detail.point) {
    out.drawing(draw_roofline(*detail.point));
  }
}

void write_kernels_in_full(const Report& report, TextWriter& out) {
  if (report.kernels.size() > kMaxKernelsInFull) {
    out.paragraph(fmt::format("A --name that matches at most {} kernels opens them in full.",
                              kMaxKernelsInFull),
                  Tone::kFaint);
    return;
  }
  for (const KernelRow& kernel : report.kernels) {
    write_in_full(report, kernel, out);
  }
}

/// A table for each of the user's own metrics, whose names are too long for a column.
void write_own_metrics(const Report& report, std::size_t top, TextWriter& out) {
  std::map<std::string, Table> tables;
  const auto add = [&](const std::string& label, const Counters& counters, const char* per) {
    for (const std::string& key : report.metrics) {
      if (metric::find(key) == nullptr && metric::find_unit_counter(key) == nullptr) {
        tables[key].rows.push_back({label, counters[key]});
      }
    }
    for (const auto& [name, mean] : counters.means) {
      tables[name].rows.push_back(
          {label, Cell(fmt::format("{:.6g} per {}", mean, per)).with_tone(Tone::kPlain)});
    }
  };
  for (const DeviceRow& device : report.devices) {
    add(fmt::format("GPU {}", device.id), device.counters, "sample");
  }
  for (const KernelRow& kernel : first_of(report.kernels, top)) {
    add(label_of(kernel), kernel.counters, "launch");
  }
  for (auto& [name, table] : tables) {
    table.columns = {{.heading = name, .kind = Kind::kName}, {.kind = Kind::kCounter}};
    write_listing({table}, out);
  }
}

template <class Row>
void write_caveats(const char* title, const std::vector<Row>& rows, Tone tone, TextWriter& out) {
  if (!rows.empty()) {
    out.blank_line();
    out.paragraph(title, Tone::kHeading);
  }
  for (const Row& row : rows) {
    out.item(describe(row), tone);
  }
}

}  // namespace

void write_text(const Report& report, const View& view, TextStyle style, std::ostream& out) {
  TextWriter writer(out, style);
  View side_view = view;
  side_view.top = std::min(view.top, kMaxSideTableRows);
  side_view.is_side = true;

  write_processes(report, writer);
  for (const std::string& note : recording_notes(report)) {
    writer.paragraph(note, Tone::kPlain, 2);
  }
  if (const std::string warning = incomplete_warning(report); !warning.empty()) {
    writer.paragraph(warning, Tone::kWarning);
  }
  if (report.kernel_ns > 0 || (report.is_outside() && !report.devices.empty())) {
    write_listing(list_loops(report, kMaxSideTableRows, Output::kText), writer);
  }
  write_first_fixes(report, writer);
  const View& device_view = view.by == "device" ? view : side_view;
  write_if_any(info_of("device").list(report, device_view, Output::kText), writer);
  write_if_any(list_whole_job(report, device_view.top, Output::kText), writer);
  if (shows_course(report)) {
    write_listing(list_course(report), writer);
  }
  write_time_split(report, device_view.top, writer);
  write_findings(report, writer);
  for (const TableInfo& info : report_tables()) {
    if (info.id == "kernel" && report.is_outside()) {
      continue;  // A note says why.
    }
    if (info.id == view.by && info.id != "device") {
      write_listing(info.list(report, view, Output::kText), writer);
    } else if (info.is_side_table != nullptr && info.is_side_table(report)) {
      write_listing(info.list(report, side_view, Output::kText), writer);
    }
    if (info.id == "kernel" && view.by == "kernel") {
      if (view.by_name) {
        write_kernels_in_full(report, writer);
      }
      write_unit_counters(report, view, writer);
      write_stalls(report, side_view, writer);
      write_own_metrics(report, view.top, writer);
    }
  }
  write_if_any(list_compilations(report, side_view.top, Output::kText), writer);
  write_if_any({tabulate(transfer_columns(), report.transfers, Output::kText)}, writer);
  write_if_any(list_memory_peaks(report, side_view.top, Output::kText), writer);
  write_if_any(
      {processor_table(report.unified_memory),
       {{"On a trace, utilyze memory says which pages, kernels and allocations.", Tone::kFaint}}},
      writer);
  write_caveats("Losses", report.losses, Tone::kWarning, writer);
  write_caveats("Notes", report.notices, Tone::kPlain, writer);
}

}  // namespace utilyze::render
