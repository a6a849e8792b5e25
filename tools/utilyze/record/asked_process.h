// A process that has the library loaded, and what it answers to a request for a recording.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/channel.h"
#include "profile/source_line.h"
#include "settings/output_file.h"

namespace utilyze::live {

/// Innermost frame first.
using ThreadStack = std::vector<SourceLine>;

struct AskedProcess {
  /// Receives its trace into `file`. Ends early, and in order, once `stop` is raised.
  Status record(std::chrono::nanoseconds length, OutputFile& file, const Signal& stop);

  /// Keeps the thread in a message, as far as there is room.
  void take_thread(const Message& message);

  /// "rank 3", "pid 1234" or "outside2".
  [[nodiscard]] std::string label() const;

  Channel channel;
  ProcessInfo info{};  ///< With the pid as this process sees it: 0 in another container.
  std::string tag{};   ///< "pid1234" or "outside2", which no other process has.
  std::string path{};  ///< Of its trace, if any came.
  std::uint64_t trace_bytes = 0;
  std::string problem{};
  std::vector<ThreadStack> threads_before{};
  std::vector<ThreadStack> threads_after{};
  std::size_t thread_bytes = 0;  ///< What all that it sent of them would take, kept or not.

  /// The newest that it sent.
  [[nodiscard]] const auto& threads() const {
    return threads_after.empty() ? threads_before : threads_after;
  }
  [[nodiscard]] bool lacks_threads() const;
};

/// Those on this machine that this user may ask, and that have one of `pids` or descend from one,
/// and belong to `job`. Either may be empty. `complaints` gets those that do not answer.
std::vector<AskedProcess> find_processes(const std::vector<std::uint32_t>& pids,
                                         const std::string& job, bool is_current_job,
                                         std::vector<std::string>& complaints);

}  // namespace utilyze::live
