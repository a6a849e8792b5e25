// Where all collectors put their records.
#pragma once

#include <utilyze/records.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/pinned.h"
#include "capture/core/disk_writer.h"
#include "nvidia/counters/metric_choice.h"
#include "trace/writer.h"

namespace utilyze::capture {

/// Records go to the process's own file, if it has one, and to whoever has asked for a recording.
/// Thread-safe; the controller gives the order of the locks.
class Recorder : Pinned {
 public:
  Recorder();
  ~Recorder();

  /// Call it once at most, before `disk` starts. `disk` must outlive this object.
  void write_to(DiskWriter& disk);

  /// Between these two calls, a whole trace of what comes also goes to `sink`, under the lock.
  void begin_copy(trace::ByteSink sink);
  void end_copy();

  /// Calls `action(Visitor&)` under the lock, unless the trace is finished.
  template <class Action>
  void write(const Action& action) {
    const std::scoped_lock lock(mutex_);
    if (!finished_) {
      action(records());
    }
  }

  /// A named instant on the calling thread.
  void mark(std::string_view name, std::string_view domain, Time time);

  /// A count of 0 is no loss; an empty one is a loss of unknown size.
  void lost(std::string_view kind, std::optional<std::uint64_t> count);

  /// Puts the notice into the trace and, unless it is `quiet`, onto standard error. A notice
  /// that was already given is not repeated.
  void notice(const Notice& notice, bool quiet = false);

  /// The notice for a failed CUPTI call: "`consequence`: cause", with its fix.
  void failure(std::string_view source, const std::string& consequence, const Status& status,
               std::optional<DeviceId> device = std::nullopt);

  /// A notice for each metric that a device cannot collect.
  void left_out(const std::vector<nvidia::LeftOutMetric>& metrics, DeviceId device);

  /// Also gives the notices of the disk's troubles.
  void flush();

  /// Says that tracing failed, so that the trace lacks an unknown number of records. The loss is
  /// written at once, for those who read the trace while it grows, and only once.
  void mark_incomplete();

  /// Says in the same way that the trace has reached UTILYZE_MAX_SIZE.
  void mark_capped();

  /// Ends the trace. Later writes are ignored.
  void finish();

 private:
  struct Outputs;

  Visitor& records();
  void begin_file();
  void change_file(bool is_lost);

  std::atomic<bool> incomplete_ = false;
  std::atomic<bool> capped_ = false;
  std::mutex mutex_;
  DiskWriter* disk_ = nullptr;
  std::unique_ptr<Outputs> outputs_;
  std::set<std::string> notices_;
  bool finished_ = false;
};

}  // namespace utilyze::capture
