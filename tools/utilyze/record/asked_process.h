// A process that is to be recorded and, if it has the library, what it answers to the request.
#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/channel.h"
#include "profile/source_line.h"
#include "settings/output_file.h"

namespace utilyze::live {

/// Innermost frame first.
using ThreadStack = std::vector<SourceLine>;

struct AskedProcess {
  /// Receives its trace into `file`. Ends early, and in order, once `stop` is raised. `warn` gets
  /// the reason if tracing will leave a lasting cost, and the process then waits for
  /// `time_to_object`.
  Status record(std::chrono::nanoseconds length, std::chrono::nanoseconds time_to_object,
                OutputFile& file, const Signal& stop,
                const std::function<void(const std::string& reason)>& warn);

  /// Keeps the thread in a message, as far as there is room.
  void take_thread(const Message& message);

  /// "rank 3", "pid 1234" or "outside2".
  [[nodiscard]] std::string label() const;

  std::optional<Channel> channel;  ///< Empty for one that is recorded from outside.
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

/// Gives each its tag.
void put_in_order(std::vector<AskedProcess>& processes);

/// Those on this machine that this user may ask, and that have one of `pids` or descend from one,
/// and belong to `job`. Either may be empty. `complaints` gets those that do not answer, and
/// `listening` the pids of all that have the library.
std::vector<AskedProcess> find_processes(const std::vector<std::uint32_t>& pids,
                                         const std::string& job, bool is_current_job,
                                         std::vector<std::string>& complaints,
                                         std::set<std::uint32_t>& listening);

}  // namespace utilyze::live
