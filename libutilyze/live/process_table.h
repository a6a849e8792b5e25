// What is remembered of the GPUs' processes from one reading to the next.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "live/library_watch.h"
#include "live/recent_work.h"
#include "live/snapshot.h"
#include "live/trace_tail.h"

namespace utilyze::live {

struct KnownProcess {
  std::string start_time;
  Identity identity;
  std::optional<LibraryWatch> library;  ///< Only if its trace is to be followed.
  bool recording = false;
  std::optional<TraceTail> trace;
  std::string no_trace;                    ///< Why a recording's trace cannot be read.
  std::map<std::string, RecentWork> work;  ///< By the GPU's UUID.
  Time seen_at = 0;
};

class ProcessTable {
 public:
  explicit ProcessTable(bool follow_traces) : follow_traces_(follow_traces) {}

  /// Brings the process up to date, once for each value of `now`.
  KnownProcess& look_up(std::uint32_t pid, Time now);

  /// Forgets the processes that were not looked up at `now`, and closes their traces.
  void forget_unseen(Time now);

 private:
  bool follow_traces_;
  std::map<std::uint32_t, KnownProcess> processes_;
};

}  // namespace utilyze::live
