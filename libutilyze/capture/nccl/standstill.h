// Writes down a process's last collectives once it stops calling any, which is what explains a
// hang.
#pragma once

#include <mutex>

#include "capture/core/frame_table.h"
#include "capture/core/recorder.h"

namespace utilyze::capture {

/// Thread-safe. It takes the recorder's lock.
class Standstill {
 public:
  /// Without `frames`, it takes no stack.
  Standstill(Recorder& recorder, FrameTable* frames) : recorder_(recorder), frames_(frames) {}

  /// For a process that is recording. A job that its watchdog kills then leaves the answer behind.
  void tick();
  /// At either end of a request.
  void look();
  /// Whether the process has called collectives, but none of late.
  static bool holds();
  /// At exit.
  void finish();

 private:
  Stack main_thread();
  void write(Time since, Stack stack);
  void take_back();

  Recorder& recorder_;
  FrameTable* frames_;
  std::mutex mutex_;
  Time written_since_ = 0;  // 0 unless the trace's last word is that the process stands still.
  Time written_at_ = 0;
};

}  // namespace utilyze::capture
