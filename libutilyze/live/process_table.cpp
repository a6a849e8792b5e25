#include "live/process_table.h"

#include <utility>

#include "live/proc.h"

namespace utilyze::live {
namespace {

void follow_trace(std::uint32_t pid, KnownProcess& process, Time now) {
  const bool was_recording = std::exchange(process.recording, process.library->look().records);
  // One look can fall between two segments, so it takes two to end a recording.
  if (!process.recording && !was_recording) {
    process.trace.reset();
    process.work.clear();
    return;
  }
  if (!process.trace) {
    process.trace.emplace(pid);
  }
  if (const Status found = process.trace->refresh(now); !found.ok()) {
    process.no_trace = found.message();
    process.trace.reset();
  }
}

}  // namespace

KnownProcess& ProcessTable::look_up(std::uint32_t pid, Time now) {
  KnownProcess& process = processes_[pid];
  if (process.seen_at == now) {
    return process;
  }
  if (std::string start_time = start_time_of(pid);
      process.seen_at == 0 || start_time != process.start_time) {
    process = {};
    process.start_time = std::move(start_time);
    process.identity = identify(pid);
    if (follow_traces_ && process.identity.uid) {
      process.library.emplace(pid);
    }
  }
  process.seen_at = now;
  if (process.library) {
    follow_trace(pid, process, now);
  }
  return process;
}

void ProcessTable::forget_unseen(Time now) {
  std::erase_if(processes_, [&](const auto& entry) { return entry.second.seen_at != now; });
}

}  // namespace utilyze::live
