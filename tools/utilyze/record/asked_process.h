// A process that has the library loaded, and what it answers to a request for a recording.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/channel.h"
#include "report/source_line.h"
#include "settings/process_info.h"

namespace utilyze::live {

/// Innermost frame first.
using ThreadStack = std::vector<SourceLine>;

struct AskedProcess {
  /// Receives its trace into `output`, a pattern. Ends early, and in order, once `stop` is raised.
  void record(std::chrono::nanoseconds length, const std::string& output, const Signal& stop);

  /// "rank 3" or "pid 1234".
  [[nodiscard]] std::string label() const;

  Channel channel;
  ProcessInfo info{};  ///< With the pid as this process sees it.
  std::string path{};  ///< Of its trace, if any came.
  std::string problem{};
  std::vector<ThreadStack> threads_before{};
  std::vector<ThreadStack> threads_after{};
};

/// Those on this machine that this user may ask, and that have one of `pids` or descend from one,
/// and belong to `job`. Either may be empty. `complaints` gets those that do not answer.
std::vector<AskedProcess> find_processes(const std::vector<std::uint32_t>& pids,
                                         const std::string& job,
                                         std::vector<std::string>& complaints);

}  // namespace utilyze::live
