// What is remembered of the GPUs' processes from one reading to the next.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "live/followed_trace.h"
#include "live/proc.h"
#include "live/snapshot.h"

namespace utilyze::live {

struct KnownProcess {
  std::string start_time;
  Identity identity;
  bool is_private = false;  ///< Only what any user could see may be shown of it.
  Identity shown;
  std::optional<LibraryWatch> library;  ///< Only if its trace is to be followed.
  bool recording = false;
  std::unique_ptr<FollowedTrace> trace;
  std::vector<GpuQuestion> questions;  ///< For the next ProcessTable::read_traces().
  Time seen_at = 0;
};

class ProcessTable {
 public:
  explicit ProcessTable(const WatchOptions& options) : options_(options) {}

  /// Brings the process up to date, once for each value of `now`.
  KnownProcess& look_up(std::uint32_t pid, Time now);

  /// Puts their questions to all traces at once, and waits a few seconds at most for the answers.
  void read_traces(Time now);

  /// Forgets the processes that were not looked up at `now`, and closes their traces.
  void forget_unseen(Time now);

 private:
  const WatchOptions& options_;
  std::map<std::uint32_t, KnownProcess> processes_;
};

}  // namespace utilyze::live
