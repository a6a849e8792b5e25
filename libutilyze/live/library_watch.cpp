#include "live/library_watch.h"

#include <utility>

#include "live/proc.h"

namespace utilyze::live {
namespace {

/// A thread starts under its creator's name, and has taken its own within this time.
constexpr std::chrono::seconds kNamingTime{2};

}  // namespace

LibraryState LibraryWatch::look() {
  LibraryState state;
  if (!may_be_loaded_) {
    return state;
  }
  const Clock::time_point now = Clock::now();
  std::map<std::string, Thread> before = std::exchange(threads_, {});
  for (const std::string& id : threads_of(pid_)) {
    Thread& thread = threads_[id] = before.try_emplace(id, Thread{now}).first->second;
    if (thread.is_settled) {
      continue;
    }
    const std::string name = thread_name(pid_, id);
    const bool is_ours = name.starts_with("utilyze-");
    thread.is_settled = !is_ours && now - thread.first_seen > kNamingTime;
    was_seen_ = was_seen_ || is_ours;
    state.records = state.records || name == "utilyze-disk";
    state.wants_counters = state.wants_counters || is_counter_thread(name);
  }
  // One look is enough: the library starts with CUDA, and so before the driver lists the process.
  may_be_loaded_ = was_seen_;
  return state;
}

}  // namespace utilyze::live
