// A job's trace as a monitor sees it: through a process of its own, so that no trace can exhaust
// the monitor, or keep it from reading the GPUs and the other jobs.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/channel.h"
#include "base/pinned.h"
#include "live/trace_messages.h"

namespace utilyze::live {

class FollowedTrace : Pinned {
 public:
  explicit FollowedTrace(std::uint32_t pid) : pid_(pid) {}
  ~FollowedTrace() { end_follower(); }

  /// Returns at once. False if the question was not put: the last one is still open, or the trace
  /// has had its share of CPU time for now.
  bool ask(const TraceQuestion& question);

  /// Takes the answer in, if it comes by then.
  void await(Clock::time_point deadline);

  /// The newest, which may be to an earlier question.
  [[nodiscard]] const TraceAnswer& answer() const { return answer_; }

 private:
  Status start_follower();
  void end_follower();
  void give_up_on_follower();

  std::uint32_t pid_;
  pid_t follower_ = 0;
  std::optional<Channel> channel_;
  bool is_asked_ = false;
  Clock::time_point paid_until_ = Clock::time_point::min();  // Its CPU time fits its share by then.
  TraceAnswer answer_{.problem = "its trace is still being read"};
};

}  // namespace utilyze::live
