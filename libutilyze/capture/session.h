// One process's recording, from injection to exit: its files, its start and its end.
#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include "capture/blocks.h"
#include "capture/burst_scheduler.h"
#include "capture/controller.h"
#include "capture/core/disk_writer.h"
#include "capture/core/recorder.h"
#include "capture/request_server.h"
#include "capture/tracer.h"
#include "settings/settings.h"

namespace utilyze::capture {

/// Never destroyed: CUPTI and detached threads refer to it until the process is gone.
class Session {
 public:
  /// Logs the reason and returns null if there is no file to write to. If CUPTI is unavailable
  /// there is still a session, whose trace holds the reason. torchrun itself gets none.
  ///
  /// With a `scratch_file`, the application has loaded the library itself, perhaps long after CUDA
  /// started. That file then takes the trace, and only blocks are recorded.
  static Session* begin(const char* scratch_file = nullptr);

  /// Takes in the contexts that were created before the session began.
  void adopt_contexts();

  /// Gives the descriptor of the trace's file, or -1 if it has none. A process that stands by gets
  /// `scratch_file` as its file here.
  int begin_block(std::string_view name, const char* scratch_file);
  Blocks& blocks() { return blocks_; }
  Tracer& tracer() { return tracer_; }

  /// Whether the application's requests can have any effect.
  [[nodiscard]] bool is_active() const;

  /// cudaProfilerStart or cudaProfilerStop, or the same through our API.
  void switch_recording(bool on);

  /// Records a named instant: at `time`, or else now.
  void mark(std::string_view name, std::optional<Time> time = std::nullopt);

  /// Ends the trace, taking a bounded time. Only the first call does anything.
  void finish();

 private:
  Session(Settings settings, ProcessInfo process);

  /// Without a `scratch_file`, the settings name the file.
  Status open_file(const char* scratch_file);
  void start();
  void note_settings();
  void end_bursts();
  void watch_disk();
  void log_summary(const Status& written) const;

  const Settings settings_;
  const ProcessInfo process_;
  std::atomic<bool> is_scratch_ = false;
  std::atomic<DiskWriter*> disk_ = nullptr;  // Null while standing by.
  Recorder recorder_;
  Tracer tracer_;
  Standstill standstill_{recorder_,
                         settings_.stacks == StackMode::kOff ? nullptr : &tracer_.frames};
  Controller controller_;
  BurstScheduler bursts_;
  Blocks blocks_;
  RequestServer requests_;
  std::atomic<bool> finishing_ = false;
};

}  // namespace utilyze::capture
