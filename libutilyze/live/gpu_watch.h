// Reads one GPU again and again, each time from the best source that it then has.
#pragma once

#include <map>

#include "live/pm_source.h"
#include "live/process_table.h"
#include "live/sharing.h"
#include "live/snapshot.h"
#include "live/watch_options.h"
#include "nvidia/nvml/rates.h"

namespace utilyze::live {

/// Whether the options let this source be used.
bool allows(const WatchOptions& options, CounterSource source);

class GpuWatch {
 public:
  GpuWatch(const nvml::Gpu& gpu, const WatchOptions& options, ProcessTable& table, PmSource& pm);

  /// Empty if the options select processes, and none of them is on this GPU.
  std::optional<GpuRow> read(Time now);

 private:
  using Present = std::map<std::uint32_t, KnownProcess*>;

  [[nodiscard]] bool selects(const Identity& identity) const;
  void read_plain(const Result<nvml::GpmValues>& gpm, GpuRow& row);
  Result<Readings> counters_from(CounterSource source, const Result<nvml::GpmValues>& gpm,
                                 const Present& present, Time now);
  void read_counters(const Result<nvml::GpmValues>& gpm, const Present& present, Time now,
                     GpuRow& row);
  void list_processes(const nvml::Processes& listed, const Present& present, Time now, GpuRow& row);
  void list_work(std::uint32_t pid, KnownProcess& process, Time now, GpuRow& row) const;

  nvml::Gpu gpu_;
  const WatchOptions& options_;
  Time interval_;
  ProcessTable& table_;
  PmSource& pm_;
  nvml::Gpm gpm_;
  nvml::Rate nvlink_sent_;
  nvml::Rate nvlink_received_;
  Result<BusyByPid> by_pid_ = Status::error("not asked");
  Time by_pid_at_ = 0;
  Time shared_until_ = 0;  // The GPU may have had several processes up to then.
};

}  // namespace utilyze::live
