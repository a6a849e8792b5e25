// Notices when another tool takes over CUPTI's activity records, leaves them to that tool, and
// takes them back when it has finished.
//
// CUPTI refuses a second subscriber, but anyone may replace the buffer callbacks, and CUPTI does
// not tell us. torch.profiler (Kineto) does so: it replaces CUPTI's clock and the callbacks when it
// starts, and disables the activity kinds when it stops. So there are three signs of a takeover:
// the clock changes, our kinds are found disabled, or our buffers do not come back at exit.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

#include "capture/activity/activity_kinds.h"
#include "capture/activity/lent_buffers.h"
#include "capture/core/record_source.h"

namespace utilyze::capture {

/// The time without records goes into the trace as a Pause, and the trace is marked incomplete.
class TakeoverWatch final : public RecordSource {
 public:
  /// `register_buffers` makes CUPTI use our buffer callbacks again.
  TakeoverWatch(const Shared& shared, ActivityKinds& kinds, LentBuffers& lent,
                std::function<Status()> register_buffers);

  Status start() override;

  /// Must come before ActivityKinds gets the same event.
  void set_recording(bool on) override;

  /// Looks for a takeover, or for its end. Call this often, on the thread that flushes.
  void poll();

  /// Call this after the last flush, which began at `flush_time`.
  void check_last_flush(Time flush_time);

  /// Tells of a recorded kernel, copy or memset. Call it under the recorder's lock.
  void note_work(Time start, Visitor& out) {
    if (gap_ && start >= gap_->end) {
      close_gap(start, out);
    }
  }

  /// Writes the gap that no later work has closed. Call it under the recorder's lock, at the end.
  void close_last_gap(Visitor& out);

  /// Whether another tool has the records now. A flush would then disturb that tool.
  [[nodiscard]] bool is_yielding() const { return yielding_; }
  [[nodiscard]] bool has_happened() const { return happened_; }

 private:
  struct Takeover {
    Time gap_start = 0;   ///< Every record from before this time is in the trace.
    Time tool_start = 0;  ///< The other tool began at about this time, or later.
    Time noticed_at = 0;
    bool is_certain = false;  ///< False while all that is known is that the clock changed.
    std::optional<Time> tool_end{};
  };

  void look_for_takeover();
  void look_for_end(Takeover& takeover);
  void take_back(Takeover& takeover);
  void resume();
  void report_loss(Time start, Time end);
  void add_gap(Time start, Time end);
  void close_gap(Time end, Visitor& out);

  ActivityKinds& kinds_;
  LentBuffers& lent_;
  std::function<Status()> register_buffers_;
  std::atomic<bool> yielding_ = false;
  std::atomic<bool> happened_ = false;

  std::mutex mutex_;  // Taken before that of the kinds.
  std::optional<Takeover> takeover_;
  std::uint32_t known_clock_replacements_ = 0;
  Time owned_since_ = 0;
  Time checked_at_ = 0;

  // Work that was launched during a takeover can run long after it, unrecorded. So the gap is kept
  // open until the first work that is recorded again. The recorder's lock guards it.
  std::optional<Pause> gap_;
};

}  // namespace utilyze::capture
