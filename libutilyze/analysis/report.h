// What the analysis finds, ready for any renderer. docs/report.md explains each figure.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/memory_report.h"

namespace utilyze::analysis {

enum class Source : std::uint8_t { kExact, kSampled, kBound };

constexpr auto enum_names(Source /*tag*/) {
  return std::to_array<std::string_view>({"exact", "sampled", "bound"});
}

struct Value {
  double pct = 0;
  Source source = Source::kBound;
  std::optional<double> error{};  ///< Half the width of a 95% interval, in points; sampled only.
};

/// The built-in metrics come first in Report::metrics, in this order.
enum MetricIndex : std::uint8_t { kSm, kWarps, kTensor, kDram, kIssue, kBuiltInMetrics };

struct Counters {
  std::vector<std::optional<Value>> values;  ///< By index in Report::metrics; empty means unknown.
  /// Means of the user's metrics that are no percentage of time: per sample or per measured launch.
  std::map<std::string, double> means;
};

struct Timing {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t min_ns = 0;
  std::uint64_t max_ns = 0;
  std::uint64_t median_ns = 0;
};

struct LaunchSummary {
  Timing timing;
  Counters counters;
  std::uint64_t measured_launches = 0;  ///< By the Range Profiler.
  bool inseparable = false;             ///< The samples cannot tell it from its neighbours.
};

struct ShapeRow : LaunchSummary {
  Dim3 grid;
  Dim3 block;
  std::optional<std::uint32_t> registers;
  std::optional<std::uint32_t> shared_bytes;
};

struct KernelRow : LaunchSummary {
  std::string name;
  std::string mangled_name;
  std::string short_name;
  std::vector<ShapeRow> shapes;
};

struct DeviceRow {
  DeviceId id = 0;  ///< The CUDA ordinal, unless another trace's device already has that number.
  std::string name;
  std::string uuid;
  std::string host;
  std::uint64_t span_ns = 0;
  std::uint64_t busy_ns = 0;
  std::uint64_t idle_ns = 0;
  std::uint64_t paused_ns = 0;  ///< Not recorded, and so not part of the span.
  std::uint64_t kernel_count = 0;
  std::optional<double> sampled_pct;  ///< The share of the busy time that samples cover.
  Counters counters;
};

struct ProcessRow {
  std::string path;
  std::uint32_t pid = 0;
  std::string host;
  std::string program;
  std::string job;
  std::optional<std::uint32_t> rank;
};

struct TransferRow {
  std::string kind;  ///< The name of a CopyKind, or "memset".
  std::uint64_t count = 0;
  std::optional<std::uint64_t> bytes = 0;
  std::uint64_t total_ns = 0;
};

struct LossRow {
  std::string kind;
  std::optional<std::uint64_t> count;
};

struct NoticeRow {
  std::string source;
  std::string code;
  std::string message;
  std::string fix;
  std::optional<DeviceId> device;

  friend bool operator==(const NoticeRow&, const NoticeRow&) = default;
};

struct Report {
  bool complete = true;
  std::vector<std::string> incomplete_paths;
  std::vector<std::string> metrics;
  std::vector<ProcessRow> processes;
  std::vector<DeviceRow> devices;
  std::vector<KernelRow> kernels;  ///< Largest total first.
  std::vector<TransferRow> transfers;
  UnifiedMemory unified_memory;
  std::vector<LossRow> losses;
  std::vector<NoticeRow> notices;
  /// For each trace, in the order given: its own device numbers as the ids in `devices`.
  std::vector<std::map<DeviceId, DeviceId>> device_ids;
};

}  // namespace utilyze::analysis
