// What each command that needs a GPU is told, once its arguments are parsed. Each returns the exit
// status.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error_codes.h"
#include "common/format.h"
#include "common/messages.h"
#include "live/watch_options.h"
#include "serve/prometheus.h"
#include "utilyze/reading/commands.h"

namespace utilyze::live {

inline int exit_status_of(const Status& failure) {
  return failure.is(kNoSuchGpu) ? kBadUsage : kFailure;
}

enum class TopTable : std::uint8_t { kGpus, kProcesses, kKernels };

constexpr auto enum_names(TopTable /*tag*/) {
  return std::to_array<std::string_view>({"gpus", "processes", "kernels"});
}

struct TopOptions {
  WatchOptions watch;
  Format format = Format::kText;
  TopTable table = TopTable::kGpus;
  std::uint64_t count = 0;  ///< Of readings to print; 0 for no end.
};

struct ServeOptions {
  WatchOptions watch;
  std::string address = "127.0.0.1";
  std::uint16_t port = 9401;
  ExportOptions exported;
};

struct RunOptions {
  std::vector<std::string> command;
  std::map<std::string, std::string> settings;  ///< UTILYZE_* variables.
  bool no_nvtx = false;
  bool no_report = false;
  commands::Options
      report;  ///< Its output is empty for standard error, and "-" for standard output.
};

struct RecordOptions {
  std::vector<std::uint32_t> pids;
  std::string job;
  std::chrono::nanoseconds duration = std::chrono::seconds(5);
  std::string output;
  bool outside = false;  ///< Also for processes that have the library.
  bool no_report = false;
  commands::Options report;
};

struct MetricsOptions {
  Format format = Format::kText;
  bool lists_all = false;
};

int top(const TopOptions& options);
int serve(const ServeOptions& options);
int run(const RunOptions& options);
int record(const RecordOptions& options);
int metrics(const MetricsOptions& options);
int doctor(Format format);

}  // namespace utilyze::live
