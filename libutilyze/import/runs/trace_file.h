// An open trace, with what tells its run from another: its launch, its processes and its times.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/run_stamp.h"
#include "import/input.h"
#include "import/runs/holdings.h"
#include "settings/process_info.h"

namespace utilyze::import {

/// A CUDA program cannot end and start again in less time than this.
inline constexpr Time kMinRestartNs = 1'000'000'000;

/// Of a trace's GPU events: kernels, copies, memsets, migrations and faults.
struct EventSummary {
  Time start = std::numeric_limits<Time>::max();
  Time end = 0;
  std::uint64_t first_correlation = 0;   ///< The lowest that is known, or 0.
  std::set<std::uint64_t> kernel_names;  ///< As hashes.
};

/// Its fields come from the trace's header and index, so they cost next to nothing.
class TraceFile {
 public:
  explicit TraceFile(Input opened);

  /// The first process, or one of which nothing is known.
  [[nodiscard]] const ProcessInfo& process() const;

  /// Only for a trace that is made of segments.
  [[nodiscard]] const IndexSet& segments() const { return holdings.at(segment_run); }

  /// The first call reads the whole trace.
  const EventSummary& summary();

  /// A hash of each GPU event, sorted. It is the same in every form of the trace.
  std::vector<std::uint64_t> fingerprints();

  /// Whether its run id is a launcher's, and not that of `utilyze run`.
  [[nodiscard]] bool has_launch_id() const { return carries_id && stamp_in("." + run_id).empty(); }

  Input input;
  std::vector<ProcessInfo> processes;     ///< Without their run id, which a copy may lack.
  std::map<DeviceId, std::string> uuids;  ///< Of every device; empty where it is unknown.
  std::string run_id;  ///< From the trace or else, as `utilyze run` gave it, from its name.
  bool carries_id = false;
  Time began = 0;  ///< The first record's time or, without one, when the file was written.
  std::uint64_t kernels = 0;
  std::uint64_t gpu_events = 0;
  std::uint64_t samples = 0;
  bool recorded = false;  ///< By libutilyze.so, as opposed to imported.
  bool on_amd = false;
  bool cut_off = false;
  bool lost_work = false;   ///< In another way than by being cut off.
  std::string segment_run;  ///< Empty unless it is made of segments.
  Holdings holdings;
  bool has_successor = false;  ///< Its name shows that the library went on to another segment.

 private:
  std::optional<EventSummary> summary_;
};

/// One file in place of these, whose readers it takes. They are of one process, and in order.
/// The time between two of them becomes a pause, unless they are neighbouring segments.
Result<TraceFile> join_files(const std::vector<TraceFile*>& parts, const std::string& path);

/// The id of a `utilyze run` in the name of a file or of its directory, if any.
std::string stamp_of(const std::string& path);

/// Whether the library gave a file this name, as a finished segment or the summary of `run`.
bool is_named_after(std::string_view path, std::string_view run);

/// The time from the end of one trace's GPU events to the start of the other's. Empty if they
/// overlap.
std::optional<Time> gap_between(TraceFile& one, TraceFile& other);

}  // namespace utilyze::import
