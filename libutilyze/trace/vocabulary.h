// The words that traces and reports share: metric keys, loss kinds and the names of enumerators.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <charconv>
#include <string>
#include <string_view>

namespace utilyze {

namespace metric {
inline constexpr std::string_view kSmActive = "sm_active";
inline constexpr std::string_view kWarpsActive = "warps_active";
inline constexpr std::string_view kTensorActive = "tensor_active";
inline constexpr std::string_view kDramActive = "dram_active";
inline constexpr std::string_view kIssueActive = "issue_active";
inline constexpr std::array kBuiltIn{kSmActive, kWarpsActive, kTensorActive, kDramActive,
                                     kIssueActive};

/// Whether a metric is a percentage of elapsed time, and so adds up over the kernels in a window.
constexpr bool is_share_of_time(std::string_view key) {
  for (const std::string_view built_in : kBuiltIn) {
    if (key == built_in) {
      return true;
    }
  }
  return key.ends_with(".pct_of_peak_sustained_elapsed");
}
}  // namespace metric

namespace loss {
// These four mean that the file does not hold the whole recording.
inline constexpr std::string_view kCutOff = "cut_off";
inline constexpr std::string_view kDamagedChunks = "damaged_chunks";
inline constexpr std::string_view kSizeCap = "size_cap";
inline constexpr std::string_view kTracingStopped = "tracing_stopped";

inline constexpr std::string_view kUnknownRecords = "unknown_records";
inline constexpr std::string_view kUnnamedKernels = "unnamed_kernels";
inline constexpr std::string_view kInvalidTimestamps = "invalid_timestamps";
inline constexpr std::string_view kDroppedRecords = "dropped_records";
inline constexpr std::string_view kIncompleteRecords = "incomplete_records";
inline constexpr std::string_view kQueueOverflow = "queue_overflow";
inline constexpr std::string_view kSlowDisk = "slow_disk";
inline constexpr std::string_view kLostSamples = "lost_samples";
inline constexpr std::string_view kLostMeasurements = "lost_measurements";
inline constexpr std::string_view kLostLaunches = "lost_launches";
inline constexpr std::string_view kUnpairedRanges = "unpaired_ranges";

// Only imported traces have these.
inline constexpr std::string_view kUnusableEvents = "unusable_events";
inline constexpr std::string_view kOpaqueGraphs = "opaque_graphs";
inline constexpr std::string_view kMigrationAddresses = "migration_addresses";

constexpr bool makes_incomplete(std::string_view kind) {
  return kind == kCutOff || kind == kDamagedChunks || kind == kSizeCap || kind == kTracingStopped;
}

/// Whether kernels or copies may be missing for it.
constexpr bool hides_work(std::string_view kind) {
  return makes_incomplete(kind) || kind == kInvalidTimestamps || kind == kDroppedRecords ||
         kind == kIncompleteRecords || kind == kQueueOverflow || kind == kSlowDisk ||
         kind == kUnusableEvents || kind == kOpaqueGraphs;
}
}  // namespace loss

/// The values of Notice::source.
namespace source {
inline constexpr std::string_view kActivity = "activity";
inline constexpr std::string_view kCounters = "counters";
inline constexpr std::string_view kUnifiedMemory = "unified_memory";
inline constexpr std::string_view kNvtx = "nvtx";
inline constexpr std::string_view kClocks = "clocks";
inline constexpr std::string_view kSelection = "selection";
inline constexpr std::string_view kSettings = "settings";
inline constexpr std::string_view kRecording = "recording";
}  // namespace source

/// The Notice::code of a trace that has migrations, but not the faults behind them.
inline constexpr std::string_view kFaultsNotRecorded = "faults_not_recorded";

// Each list is in the order of its enumeration, whose numbers are what a trace stores.
constexpr auto enum_names(CopyKind /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "host_to_device", "device_to_host",
                                          "device_to_device", "host_to_host", "peer_to_peer"});
}
constexpr auto enum_names(MemoryKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"unknown", "pageable", "pinned", "device", "array", "managed"});
}
constexpr auto enum_names(Access /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "read", "write", "atomic", "prefetch"});
}
constexpr auto enum_names(MigrationCause /*tag*/) {
  return std::to_array<std::string_view>(
      {"unknown", "user_prefetch", "fault", "driver_prefetch", "eviction", "access_counters"});
}
constexpr auto enum_names(MapCause /*tag*/) {
  return std::to_array<std::string_view>(
      {"unknown", "coherence", "thrashing", "policy", "out_of_memory", "eviction"});
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

/// The enumerator of that number, or kUnknown for a number that this release does not know.
template <class Enum>
constexpr Enum enum_from_number(std::uint64_t number) {
  return number < enum_names(Enum{}).size() ? static_cast<Enum>(number) : Enum::kUnknown;
}

/// Whether a function of CUDA's runtime or driver puts kernels, copies or memsets on a GPU.
constexpr bool launches_work(std::string_view function) {
  const auto has = [&](std::string_view part) {
    return function.find(part) != std::string_view::npos;
  };
  return (has("Launch") || has("Memcpy") || has("Memset")) && !has("Node") && !has("HostFunc");
}

/// Each process numbers its own calls, so a trace of several keeps the pid above that number.
constexpr std::uint64_t correlation_in(std::uint32_t pid, std::uint32_t call) {
  return std::uint64_t{pid} << 32U | call;
}
constexpr std::uint32_t pid_of_correlation(std::uint64_t correlation) {
  return static_cast<std::uint32_t>(correlation >> 32U);
}

/// How addresses are written.
inline std::string hexadecimal(std::uint64_t address) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), address, 16).ptr);
}

/// "cpu", "gpu3" or "unknown".
inline std::string name_of(Processor processor) {
  if (processor.is_gpu()) {
    return "gpu" + std::to_string(processor.device);
  }
  return processor == Processor::cpu() ? "cpu" : "unknown";
}

}  // namespace utilyze
