// Samples Python's threads during a burst that is taken from outside. It never calls CUPTI.
#pragma once

#include "capture/core/record_source.h"
#include "capture/threads/thread_watch.h"

namespace utilyze::capture {

class ThreadCollector final : public RecordSource {
 public:
  ThreadCollector(const Shared& shared, FrameTable& frames)
      : RecordSource(shared), frames_(frames), python_(frames), watch_(python_, frames, log_) {}

  Status start() override;
  void rest() override { worker_.stop(); }
  void finish() override { rest(); }

 private:
  void run(const Signal& stop);
  void write();

  FrameTable& frames_;
  PythonStacks python_;
  ThreadLog log_;
  ThreadWatch watch_;
  Worker worker_;
};

}  // namespace utilyze::capture
