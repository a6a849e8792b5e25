#include "analysis/summary/summary.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "analysis/summary/sums.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kStoredKernels = 2000;
constexpr std::size_t kStoredShapes = 8;
constexpr std::size_t kStoredLines = 1000;
constexpr std::size_t kStoredShares = 16;
constexpr std::size_t kStoredLoops = 12;
constexpr std::size_t kStoredOthers = 200;
constexpr const char* kOtherKernels = "(other kernels)";

/// Keeps the `count` rows of the highest `size_of(row)`, and returns the others.
template <class Row, class SizeOf>
std::vector<Row> keep_largest(ByKey<Row>& rows, std::size_t count, const SizeOf& size_of) {
  std::vector<Row> others;
  if (rows.size() <= count) {
    return others;
  }
  std::multimap<double, std::string> by_size;
  for (const auto& [key, row] : rows) {
    by_size.emplace(static_cast<double>(std::invoke(size_of, row)), key);
  }
  for (auto smallest = by_size.begin(); rows.size() > count; ++smallest) {
    others.push_back(std::move(rows.extract(smallest->second).mapped()));
  }
  return others;
}

std::uint64_t samples_in(const SamplesByReason& counts) {
  std::uint64_t all = 0;
  for (const auto& [reason, samples] : counts) {
    add_to(all, samples);
  }
  return all;
}

void trim_stalls(StallSums& stalls) {
  keep_largest(stalls.lines, kStoredShares,
               [](const StallLineSums& line) { return samples_in(line.samples); });
}

void trim_sums(JobSums& job) {
  const auto time_of = [](const auto& row) { return row.launches.charged.total_ns; };
  for (const KernelSums& other : keep_largest(job.kernels, kStoredKernels, time_of)) {
    LaunchSums& rest = job.kernels[kOtherKernels].launches;
    fields::merge(rest, other.launches);
    rest.savings = {};
  }
  for (auto& [name, kernel] : job.kernels) {
    keep_largest(kernel.shapes, kStoredShapes, time_of);
    keep_largest(kernel.lines, kStoredShares, &LineShare::amount);
    trim_stalls(kernel.stalls);
  }
  keep_largest(job.device_functions, kStoredOthers,
               [](const StallSums& stalls) { return samples_in(stalls.by_reason); });
  for (auto& [name, stalls] : job.device_functions) {
    trim_stalls(stalls);
  }
  for (ByKey<LineSums>* rows : {&job.lines, &job.functions, &job.modules}) {
    keep_largest(*rows, kStoredLines,
                 [](const LineSums& line) { return line.row.gpu_ns() + line.row.idle_ns; });
  }
  for (auto& [key, device] : job.devices) {
    keep_largest(device.long_gap_lines, kStoredShares, &LineShare::amount);
    keep_largest(device.short_gap_lines, kStoredShares, &LineShare::amount);
    keep_largest(device.loops, kStoredLoops, &LoopSums::work_ns);
  }
  keep_largest(job.notices, kStoredOthers,
               [](const NoticeSums& notice) { return notice.device.empty() ? 1 : 0; });
}

}  // namespace

Summary::Summary() : sums_(std::make_unique<JobSums>()) {}
Summary::Summary(const Report& report) : sums_(std::make_unique<JobSums>(sums_of(report))) {}
Summary::Summary(Summary&&) noexcept = default;
Summary& Summary::operator=(Summary&&) noexcept = default;
Summary::~Summary() = default;

Result<Summary> Summary::decode(std::string_view bytes, std::uint64_t max_memory,
                                const std::string& path) {
  Summary summary;
  fields::Decoder decoder{max_memory};
  decoder.decode(bytes, *summary.sums_);
  if (decoder.is_too_large) {
    return Status::error(path + ": the summary would take more memory than its size allows");
  }
  if (decoder.is_damaged) {
    return Status::error(path + ": the summary holds a malformed value");
  }
  for (auto& [key, process] : summary.sums_->processes) {
    process.row.path = path;
  }
  return summary;
}

std::string Summary::encode() {
  trim_sums(*sums_);
  return fields::encode(*sums_);
}

void Summary::add(const Summary& more) {
  fields::merge(*sums_, *more.sums_);
  for (const auto& [key, process] : more.sums_->processes) {
    fields::merge(sums_->processes[key].row.path, process.row.path);
  }
}

std::vector<ProcessRow> Summary::processes() const {
  std::vector<ProcessRow> rows;
  for (const auto& [key, process] : sums_->processes) {
    rows.push_back(process_of(process));
  }
  return rows;
}

Extent Summary::work() const {
  Extent all;
  for (const auto& [key, device] : sums_->devices) {
    all.add(device.row.work_times.recorded);
  }
  return all;
}

Report Summary::report(Report kept, bool has_gaps) const {
  return report_of(*sums_, std::move(kept), has_gaps);
}

}  // namespace utilyze::analysis
