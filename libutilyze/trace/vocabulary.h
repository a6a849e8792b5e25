// The words that traces and reports share: the sources of notices, and the names of enumerators.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace utilyze {

/// The values of Notice::source.
namespace source {
inline constexpr std::string_view kActivity = "activity";
inline constexpr std::string_view kCounters = "counters";
inline constexpr std::string_view kUnifiedMemory = "unified_memory";
inline constexpr std::string_view kNvtx = "nvtx";
inline constexpr std::string_view kClocks = "clocks";
inline constexpr std::string_view kStacks = "stacks";
inline constexpr std::string_view kCollectives = "collectives";
inline constexpr std::string_view kSelection = "selection";
inline constexpr std::string_view kSettings = "settings";
inline constexpr std::string_view kRecording = "recording";
}  // namespace source

/// The Notice::code of a trace that has migrations, but not the faults behind them.
inline constexpr std::string_view kFaultsNotRecorded = "faults_not_recorded";
/// The codes of a trace that has the faults of one side only.
inline constexpr std::string_view kGpuFaultsNotRecorded = "gpu_faults_not_recorded";
inline constexpr std::string_view kCpuFaultsNotRecorded = "cpu_faults_not_recorded";
/// The code of an import that has no copies, and whose tool may not have been tracing them.
inline constexpr std::string_view kCopiesNotRecorded = "copies_not_recorded";
/// The code of a trace that ends at UTILYZE_DURATION, and not with its program.
inline constexpr std::string_view kEndedAtDuration = "duration";

/// The code of a trace of which some bursts, or all, were taken from outside.
inline constexpr std::string_view kFromOutside = "outside";
/// The code of one whose GPU also ran processes that were not recorded.
inline constexpr std::string_view kSharedGpu = "shared_gpu";
/// The code of one that has no stacks for lack of a permission.
inline constexpr std::string_view kMayNotReadMemory = "may_not_read_memory";

/// The Mark::domain of the two marks, of one name, around a block. The second is written only
/// after all the block's records.
inline constexpr std::string_view kBlockDomain = "utilyze.block";
/// The domain of a further mark of that name, if some of the block's work is missing.
inline constexpr std::string_view kPartialBlockDomain = "utilyze.block.partial";

/// The function of the frame that a host sample ends with while Python collects garbage.
inline constexpr std::string_view kCollectionFrame = "(garbage collection)";
/// The functions of the frames that end the stack of a thread which another waits for. The frame's
/// file is that thread's name.
inline constexpr std::string_view kGilFrame = "(holding the GIL)";
inline constexpr std::string_view kWorkerFrame = "(loading the next batch)";
inline constexpr std::string_view kWorkerName = "DataLoader worker";

// Each list is in the order of its enumeration, whose numbers are what a trace stores.
constexpr auto enum_names(CopyKind /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "host_to_device", "device_to_host",
                                          "device_to_device", "host_to_host", "peer_to_peer"});
}
constexpr auto enum_names(MemoryKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"unknown", "pageable", "pinned", "device", "array", "managed"});
}
constexpr auto enum_names(FrameKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"source", "native", "backward", "library", "unknown", "layer", "operator"});
}
constexpr auto enum_names(ThreadState /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "running", "blocked", "waiting_for_gil"});
}
constexpr auto enum_names(BurstCause /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "schedule", "change", "request"});
}
constexpr auto enum_names(CollectiveOperation /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "all_reduce", "all_gather", "reduce_scatter",
                                          "broadcast", "reduce", "all_to_all", "send", "receive"});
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

template <class Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  const auto names = enum_names(Enum{});
  const auto* found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - names.begin()));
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

/// The name decides, as traces, reports and baselines all keep it.
constexpr bool is_amd_gpu(std::string_view name) {
  return name.starts_with("AMD") || name.starts_with("Radeon");
}

}  // namespace utilyze
