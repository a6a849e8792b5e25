// The columns of the tables that say how the GPUs spent their time: by device, by process, and on
// copies.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/arithmetic.h"
#include "render/report/columns.h"
#include "report/units.h"
#include "trace/metrics.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

/// SM activity is a warning if it is far below the time for which the GPU was busy.
Cell usage_cell(const DeviceRow& device, const Cell& counter, std::string_view key) {
  const auto* value = std::get_if<Value>(&counter.value);
  if (value == nullptr) {
    return counter;
  }
  const bool is_low =
      key == metric::kSmActive && value->pct < share(device.busy_ns, device.span_ns) / 2;
  return is_low ? device_counter(*value).with_tone(Tone::kWarning) : device_counter(*value);
}

Cell whole_number(std::optional<double> number) {
  return number ? Cell(*number).with_text(fmt::format("{:.0f}", *number)) : Cell();
}

Cell power_cell(const Clocks& clocks) {
  return clocks.power_w && clocks.power_limit_w
             ? Cell(clocks.power_w)
                   .with_text(
                       fmt::format("{:.0f} of {:.0f}", *clocks.power_w, *clocks.power_limit_w))
             : whole_number(clocks.power_w);
}

Cell throttled_cell(const Clocks& clocks) {
  if (!clocks.throttled_pct || clocks.throttle_reasons.empty()) {
    return clocks.throttled_pct;
  }
  return Cell(clocks.throttled_pct)
      .with_text(spaced(fmt::format("{}% ({})", percent(*clocks.throttled_pct),
                                    fmt::join(clocks.throttle_reasons, ", "))));
}

/// Text has these as a sentence.
Columns<Clocks> clock_columns() {
  return {{{.heading = "SM MHz", .kind = Kind::kNumber, .page_only = true},
           [](const Clocks& clocks) { return whole_number(clocks.sm_mhz); }},
          {{.heading = "Watts", .kind = Kind::kNumber, .page_only = true}, power_cell},
          {{.heading = "Throttled", .kind = Kind::kPercent, .page_only = true}, throttled_cell}};
}

Columns<DeviceRow> usage_columns(const Report& report) {
  using Row = DeviceRow;
  Columns<Row> columns{{{.heading = "Busy", .kind = Kind::kPercent}, [](const Row& row) {
                          const double pct = share(row.busy_ns, row.span_ns);
                          return row.is_summarised_apart
                                     ? Cell(pct).with_text(marked_percent(kAtMost, pct) + "%")
                                     : pct;
                        }}};
  for (const Column<Counters>& counter : counter_columns(report, Headings::kWide)) {
    columns.push_back({counter.info, [counter](const Row& row) {
                         return usage_cell(row, counter.get(row.counters), counter.info.key);
                       }});
  }
  columns.push_back(
      {{.heading = nvidia_heading(report, "Source"), .kind = Kind::kTag}, [](const Row& row) {
         const std::optional<Value> sm = row.counters[metric::kSmActive];
         return sm ? name_of(sm->source) : "";
       }});
  // For a GPU without work, "no work" says it all.
  for (Column<Row>& column : columns) {
    column.get = [get = column.get](const Row& row) {
      return row.span_ns == 0 ? get(row).with_text("") : get(row);
    };
  }
  return columns;
}

/// Nanoseconds in CSV, and a share of the span for people. `mark` is that of a bound.
Cell part_of_span(const DeviceRow& device, std::uint64_t nanoseconds, std::string_view mark = "") {
  const double pct = share(nanoseconds, device.span_ns);
  return Cell(nanoseconds).with_text(marked_percent(mark, pct) + "%").with_order(pct);
}

/// Without one, a column is only in CSV.
std::string waiting_heading(const Report& report, const char* heading) {
  return std::ranges::any_of(report.ranks.collectives, &CollectiveRow::matched_count) ? heading
                                                                                      : "";
}

bool sms_are_bounded(const TimeSplit& time) {
  return time.source.main() == Source::kBound && time.kernels_ns > 0;
}

Cell sms_empty(const DeviceRow& device) {
  const TimeSplit& time = device.time;
  return time.sms_at_work_ns ? part_of_span(device, time.kernels_ns - *time.sms_at_work_ns,
                                            sms_are_bounded(time) ? kAtLeast : "")
                             : Cell();
}

Cell sms_at_work(const DeviceRow& device) {
  const TimeSplit& time = device.time;
  if (time.sms_at_work_ns) {
    return part_of_span(device, *time.sms_at_work_ns, sms_are_bounded(time) ? kAtMost : "");
  }
  // The SMs cannot have worked for longer than kernels ran.
  return Cell().with_text(text_of(part_of_span(device, time.kernels_ns, kAtMost), Kind::kDuration));
}

}  // namespace

Cell device_counter(const std::optional<Value>& value) {
  if (!value) {
    return {};
  }
  const bool precise = value->source != Source::kBound && value->error.value_or(0) <= 1;
  return Cell(value)
      .with_text((precise ? percent(value->pct) : marked(value)) + "%")
      .with_tone(precise ? Tone::kPlain : Tone::kFaint);
}

std::vector<DeviceRow> working_devices(const Report& report, std::size_t top) {
  std::vector<DeviceRow> working;
  std::ranges::copy_if(first_of(report.devices, top), std::back_inserter(working),
                       &DeviceRow::span_ns);
  return working;
}

std::string label_of(const ProcessRow& process) {
  return fmt::format("pid {}{}{}", process.has_pid ? std::to_string(process.pid) : "unknown",
                     process.host.empty() ? "" : " on ", process.host);
}

Cell ceiling_cell(const DeviceRow& device) {
  if (!device.ceiling) {
    return {};
  }
  const Ceiling& best = *device.ceiling;
  return Cell(best.speedup)
      .with_text(fmt::format("{}{:.{}f}x", best.source.main() == Source::kBound ? kAtLeast : "",
                             best.speedup, best.speedup < 99.95 ? 1 : 0));
}

Columns<DeviceRow> time_split_columns(const Report& report) {
  using Row = DeviceRow;
  return {
      {{.heading = "Where the time went", .kind = Kind::kName},
       [](const Row& row) { return fmt::format("GPU {}", row.id); }},
      {{.key = "idle_ns", .heading = "Idle", .kind = Kind::kDuration},
       [](const Row& row) {
         return part_of_span(row, row.idle_ns, row.is_summarised_apart ? kAtLeast : "");
       }},
      {{.key = "copies_only_ns", .heading = "Copies only", .kind = Kind::kDuration},
       [recorded = report.copies_recorded](const Row& row) {
         return recorded && !row.is_outside() ? part_of_span(row, row.time.copies_only_ns) : Cell();
       }},
      {{.key = "communication_only_ns", .heading = "Comm. only", .kind = Kind::kDuration},
       [](const Row& row) {
         const std::uint64_t alone_ns = row.time.communication_only_ns;
         if (row.is_outside()) {
           return Cell();
         }
         if (row.time.communication_ns == 0) {
           return Cell(alone_ns).with_text("n/a");
         }
         // People's columns add up, but the key keeps its meaning.
         Cell cell = part_of_span(row, alone_ns - row.time.waiting_ns.value_or(0));
         cell.value = alone_ns;
         return cell;
       }},
      {{.key = "waiting_ns",
        .heading = waiting_heading(report, "Waiting"),
        .kind = Kind::kDuration,
        .description = "In collectives, for other ranks"},
       [](const Row& row) {
         return row.time.waiting_ns ? part_of_span(row, *row.time.waiting_ns) : Cell();
       }},
      {{.heading = report.amd_only ? "Computing" : "", .kind = Kind::kDuration},
       [](const Row& row) { return part_of_span(row, row.time.kernels_ns); }},
      {{.key = "sms_empty_ns",
        .heading = nvidia_heading(report, "SMs empty"),
        .kind = Kind::kDuration},
       sms_empty},
      {{.key = "sms_at_work_ns",
        .heading = nvidia_heading(report, "SMs at work"),
        .kind = Kind::kDuration},
       sms_at_work},
      {{.key = "sms_source", .kind = Kind::kTag},
       [](const Row& row) {
         return row.time.sms_at_work_ns ? name_of(row.time.source.main()) : "";
       }},
      {{.heading = nvidia_heading(report, "Ceiling"), .kind = Kind::kNumber}, ceiling_cell},
  };
}

Columns<DeviceRow> device_columns(const Report& report) {
  using Row = DeviceRow;
  Columns<Row> columns{
      {{.key = "id", .heading = "GPU", .kind = Kind::kName},
       [](const Row& row) {
         return Cell(row.id).with_text(fmt::format("{} {}", row.id, row.name));
       }},
      {{.key = "name"}, &Row::name},
      {{.key = "host", .heading = "Host", .page_only = true}, &Row::host},
      {{.key = "kernel_count", .kind = Kind::kCount},
       [](const Row& row) { return row.is_outside() ? Cell() : Cell(row.kernel_count); }},
      {{.key = "span_ns",
        .heading = "Span",
        .kind = Kind::kDuration,
        .description = "From its first work to its last"},
       [](const Row& row) {
         return row.span_ns == 0 ? Cell(row.span_ns)
                                       .with_text(row.is_outside() ? "unknown" : "no work")
                                       .with_tone(Tone::kFaint)
                                 : Cell(row.span_ns);
       }},
      {{.key = "busy_ns", .kind = Kind::kDuration}, &Row::busy_ns},
  };
  // People get the time split as a table of its own, but CSV has only one table.
  for (Column<Row>& column : time_split_columns(report)) {
    column.info.heading.clear();
    columns.push_back(column);
  }
  append_columns(columns, usage_columns(report));
  columns.push_back(
      {{.heading = nvidia_heading(report, "Ceiling"), .kind = Kind::kNumber, .page_only = true},
       ceiling_cell});
  if (report.recording.is_excerpt) {
    columns.push_back({{.key = "recorded_pct", .kind = Kind::kPercent}, &Row::recorded_pct});
  }
  if (!report.amd_only) {
    append_columns(columns, clock_columns(),
                   [](const Row& row) { return row.clocks ? &*row.clocks : nullptr; });
  }
  return columns;
}

Columns<ProcessOnGpu> process_columns(const Report& report) {
  using Work = ProcessTime;
  const auto if_matched = [](std::uint64_t Work::* part) {
    return [part](const Work& time) { return time.is_matched ? Cell(time.*part) : Cell(); };
  };
  const Columns<ProcessRow> identity{
      {{.key = "pid", .heading = "Process", .kind = Kind::kName},
       [](const ProcessRow& row) { return Cell(row.known_pid()).with_text(label_of(row)); }},
      {{.key = "rank", .heading = "Rank", .kind = Kind::kTag}, &ProcessRow::rank},
      {{.key = "host"}, &ProcessRow::host},
      {{.heading = "Program", .page_only = true}, &ProcessRow::program},
      {{.heading = "Trace", .page_only = true},
       [](const ProcessRow& row) { return row.path.substr(row.path.rfind('/') + 1); }},
  };
  const Columns<Work> work{
      {{.key = "device", .heading = "GPU", .kind = Kind::kTag}, &Work::device},
      {{.key = "kernel_count", .heading = "Kernels", .kind = Kind::kCount}, &Work::kernel_count},
      {{.key = "span_ns", .heading = "Span", .kind = Kind::kDuration}, &Work::span_ns},
      {{.key = "busy_ns", .kind = Kind::kDuration}, &Work::working_ns},
      {{.heading = "Busy",
        .kind = Kind::kPercent,
        .description = "Anything ran, other than a collective that waits for other ranks"},
       [](const Work& time) { return share(time.working_ns(), time.span_ns); }},
      {{.key = "compute_ns", .heading = "Compute", .kind = Kind::kDuration}, &Work::compute_ns},
      {{.key = "communication_ns", .heading = "Comm.", .kind = Kind::kDuration},
       [](const Work& time) {
         const std::uint64_t all_ns = time.communication_ns;
         return all_ns > 0 ? Cell(all_ns) : Cell(all_ns).with_text("n/a");
       }},
      {{.key = "exposed_communication_ns", .kind = Kind::kDuration},
       &Work::exposed_communication_ns},
      {{.heading = "Overlapped",
        .kind = Kind::kPercent,
        .description = "The share of the communication that computing hides"},
       [](const Work& time) {
         return time.communication_ns > 0
                    ? Cell(100 - share(time.exposed_communication_ns, time.communication_ns))
                    : Cell().with_text("n/a");
       }},
      {{.key = "collective_wait_ns",
        .heading = waiting_heading(report, "Waited"),
        .kind = Kind::kDuration,
        .description = "How long it waited for other ranks"},
       if_matched(&Work::wait_ns)},
      {{.key = "late_ns",
        .heading = waiting_heading(report, "Late"),
        .kind = Kind::kDuration,
        .description = "How long the others waited for it"},
       if_matched(&Work::late_ns)},
  };
  Columns<ProcessOnGpu> columns;
  append_columns(columns, identity, [](const ProcessOnGpu& row) { return row.process; });
  append_columns(columns, work, [](const ProcessOnGpu& row) { return row.time; });
  return columns;
}

Columns<TransferRow> transfer_columns() {
  using Row = TransferRow;
  return {
      {{.heading = "Copies and memsets", .kind = Kind::kName},
       [](const Row& row) { return spaced(row.kind); }},
      {{.heading = "Total", .kind = Kind::kDuration}, &Row::total_ns},
      {{.heading = "Count", .kind = Kind::kCount}, &Row::count},
      {{.heading = "Bytes", .kind = Kind::kBytes}, &Row::bytes},
      {{.heading = "Pageable",
        .kind = Kind::kDuration,
        .description = "Known to be from or to pageable memory",
        .page_only = true},
       [](const Row& row) { return row.pageable_ns > 0 ? Cell(row.pageable_ns) : Cell(); }},
      {{.heading = "GB/s", .kind = Kind::kNumber},
       [](const Row& row) {
         return row.bytes && row.total_ns > 0
                    ? Cell(static_cast<double>(*row.bytes) / static_cast<double>(row.total_ns))
                    : Cell();
       }},
  };
}

}  // namespace utilyze::render
