#include "utilyze-report/text_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "trace/vocabulary.h"
#include "utilyze-report/caveats.h"
#include "utilyze-report/table.h"
#include "utilyze-report/units.h"

namespace utilyze::render {
namespace {

using analysis::Report;

constexpr std::size_t kListedProcesses = 4;

double share(std::uint64_t part, double whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / whole : 0;
}

std::string spaced(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  return words;
}

/// The issue rate gets a column only if it was collected.
std::size_t metric_columns(const Report& report) {
  const auto has_issue = [](const auto& row) {
    return row.counters.values.at(analysis::kIssue).has_value();
  };
  return std::ranges::any_of(report.devices, has_issue) ||
                 std::ranges::any_of(report.kernels, has_issue)
             ? analysis::kBuiltInMetrics
             : analysis::kIssue;
}

TableCell kernel_cell(const std::optional<analysis::Value>& value) {
  return {marked(value),
          value && value->source != analysis::Source::kBound ? Tone::kPlain : Tone::kFaint};
}

void write_processes(const Report& report, Page& page) {
  if (report.processes.size() > kListedProcesses) {
    page.paragraph(grouped(report.processes.size()) + " processes");
    return;
  }
  for (const analysis::ProcessRow& process : report.processes) {
    page.paragraph(fmt::format("{}: {}pid {}{}{}{}", process.path,
                               process.program.empty() ? "" : process.program + ", ", process.pid,
                               process.host.empty() ? "" : " on " + process.host,
                               process.rank ? fmt::format(", rank {}", *process.rank) : "",
                               process.job.empty() ? "" : ", job " + process.job),
                   Tone::kPlain, 2);
  }
}

void write_devices(const Report& report, std::size_t metrics, Page& page) {
  constexpr std::array kHeadings{"SM active", "Warps active", "Tensor", "DRAM", "Issue"};
  std::vector<TableRow> rows{{"GPU", "Span", "Busy"}};
  rows[0].insert(rows[0].end(), kHeadings.begin(), kHeadings.begin() + metrics);
  rows[0].emplace_back("Source");
  for (const analysis::DeviceRow& device : report.devices) {
    TableRow& row = rows.emplace_back(TableRow{fmt::format("{} {}", device.id, device.name)});
    if (device.span_ns == 0) {
      row.emplace_back("no work", Tone::kFaint);
      continue;
    }
    const double busy = share(device.busy_ns, static_cast<double>(device.span_ns));
    row.insert(row.end(), {duration(device.span_ns), percent(busy) + "%"});
    for (const auto& value : std::span(device.counters.values).first(metrics)) {
      if (!value || value->source == analysis::Source::kBound || value->error > 1) {
        row.emplace_back(marked(value) + (value ? "%" : ""), Tone::kFaint);
      } else {
        row.emplace_back(percent(value->pct) + "%");
      }
    }
    const auto& sm = device.counters.values.at(analysis::kSm);
    row.emplace_back(sm ? std::string(name_of(sm->source)) : "-");
    if (sm && sm->pct < busy / 2) {
      row.at(3).tone = Tone::kWarning;
    }
  }
  page.table(std::move(rows));
  page.paragraph(
      "Busy is the time with any work running, as in nvidia-smi; the rest is how much of the GPU "
      "it used.",
      Tone::kFaint);
}

std::string label_of(const analysis::KernelRow& kernel) {
  return (kernel.inseparable ? "~" : "") +
         (kernel.short_name.empty() ? "(unnamed)" : kernel.short_name);
}

void write_kernels(const Report& report, std::span<const analysis::KernelRow> listed,
                   std::size_t metrics, Page& page) {
  constexpr std::array kHeadings{"SM", "Warps", "Tensor", "DRAM", "Issue"};
  double total = 0;
  for (const analysis::KernelRow& kernel : report.kernels) {
    total += static_cast<double>(kernel.timing.total_ns);
  }
  std::vector<TableRow> rows{{"Kernel", "Total", "%", "Count", "Median"}};
  rows[0].insert(rows[0].end(), kHeadings.begin(), kHeadings.begin() + metrics);
  for (const analysis::KernelRow& kernel : listed) {
    const analysis::Timing& timing = kernel.timing;
    TableRow& row = rows.emplace_back(TableRow{label_of(kernel), duration(timing.total_ns),
                                               fmt::format("{:.1f}", share(timing.total_ns, total)),
                                               grouped(timing.count), duration(timing.median_ns)});
    for (const auto& value : std::span(kernel.counters.values).first(metrics)) {
      row.push_back(kernel_cell(value));
    }
  }
  page.table(std::move(rows));

  std::uint64_t rest_ns = 0;
  for (const analysis::KernelRow& kernel : std::span(report.kernels).subspan(listed.size())) {
    rest_ns += kernel.timing.total_ns;
  }
  if (listed.size() < report.kernels.size()) {
    page.paragraph(fmt::format("and {} more, {} in all ({:.1f}%); --top 0 lists every kernel",
                               grouped(report.kernels.size() - listed.size()), duration(rest_ns),
                               share(rest_ns, total)));
  }
  page.paragraph(
      "Percent of peak while the kernel runs:  50±2 sampled (95%)   =49.9 exact   ≤50 bound   - "
      "unknown",
      Tone::kFaint);
  if (std::ranges::any_of(listed, &analysis::KernelRow::inseparable)) {
    page.paragraph("~ The samples cannot tell it from its neighbours; UTILYZE_COUNTERS=exact can.",
                   Tone::kFaint);
  }
}

/// A table for each of the user's own metrics, whose names are too long for a column.
void write_further_metrics(const Report& report, std::span<const analysis::KernelRow> listed,
                           Page& page) {
  std::map<std::string, std::vector<TableRow>> tables;
  const auto add = [&](const std::string& label, const analysis::Counters& counters,
                       const char* per) {
    for (std::size_t metric = analysis::kBuiltInMetrics; metric < report.metrics.size(); ++metric) {
      tables[report.metrics[metric]].push_back({label, kernel_cell(counters.values.at(metric))});
    }
    for (const auto& [name, mean] : counters.means) {
      tables[name].push_back({label, fmt::format("{:.6g} per {}", mean, per)});
    }
  };
  for (const analysis::DeviceRow& device : report.devices) {
    add(fmt::format("GPU {}", device.id), device.counters, "sample");
  }
  for (const analysis::KernelRow& kernel : listed) {
    add(label_of(kernel), kernel.counters, "launch");
  }
  for (auto& [name, rows] : tables) {
    rows.insert(rows.begin(), {name, ""});
    page.blank_line();
    page.table(std::move(rows));
  }
}

void write_transfers(const Report& report, Page& page) {
  std::vector<TableRow> rows{{"Copies and memsets", "Total", "Count", "Bytes", "GB/s"}};
  for (const analysis::TransferRow& transfer : report.transfers) {
    const std::optional<std::uint64_t> size = transfer.bytes;
    rows.push_back({spaced(transfer.kind), duration(transfer.total_ns), grouped(transfer.count),
                    size ? bytes(*size) : "-",
                    size && transfer.total_ns > 0 ? percent(static_cast<double>(*size) /
                                                            static_cast<double>(transfer.total_ns))
                                                  : "-"});
  }
  page.table(std::move(rows));
}

void write_unified_memory(const analysis::UnifiedMemory& memory, Page& page) {
  struct Totals {
    std::uint64_t faults = 0;
    std::uint64_t bytes_in = 0;
    std::uint64_t bytes_out = 0;
    std::uint64_t evicted = 0;
    bool has_faulted = false;  // As its migrations tell, whether or not faults were recorded.
  };
  std::map<Processor, Totals> processors;
  for (const analysis::FaultRow& row : memory.faults) {
    processors[row.processor].faults += row.count;
  }
  for (const analysis::MigrationRow& row : memory.migrations) {
    processors[row.to].bytes_in += row.bytes;
    processors[row.to].has_faulted |= row.cause == MigrationCause::kFault;
    processors[row.from].bytes_out += row.bytes;
    processors[row.from].evicted += row.cause == MigrationCause::kEviction ? row.bytes : 0;
  }
  std::vector<TableRow> rows{
      {"Unified memory", "Faults", "Migrated in", "Migrated out", "Of that, evicted"}};
  for (const auto& [processor, totals] : processors) {
    rows.push_back({name_of(processor),
                    memory.faults_recorded && (totals.faults > 0 || !totals.has_faulted)
                        ? grouped(totals.faults)
                        : "-",
                    bytes(totals.bytes_in), bytes(totals.bytes_out), bytes(totals.evicted)});
  }
  page.table(std::move(rows));
  page.paragraph("utilyze-report memory says which pages, kernels and allocations.", Tone::kFaint);
}

}  // namespace

void write_text(const Report& report, const TextOptions& options, std::ostream& out) {
  Page page(out, options.colour);
  write_processes(report, page);
  write_incomplete_banner(report, page);
  const std::size_t metrics = metric_columns(report);
  page.blank_line();
  if (!report.devices.empty()) {
    write_devices(report, metrics, page);
    page.blank_line();
  }
  const auto listed = std::span(report.kernels)
                          .first(options.top == 0 ? report.kernels.size()
                                                  : std::min(options.top, report.kernels.size()));
  if (listed.empty()) {
    page.paragraph("No kernels were recorded.");
  } else {
    write_kernels(report, listed, metrics, page);
  }
  write_further_metrics(report, listed, page);
  if (!report.transfers.empty()) {
    page.blank_line();
    write_transfers(report, page);
  }
  if (!report.unified_memory.faults.empty() || !report.unified_memory.migrations.empty()) {
    page.blank_line();
    write_unified_memory(report.unified_memory, page);
  }
  write_caveats(report.losses, report.notices, page);
}

}  // namespace utilyze::render
