// Turns looks at threads into records.
#pragma once

#include <utilyze/records.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace utilyze::capture {

/// Looks that find the same become one sample, except those at the launching thread, whose
/// instants matter. Thread-safe, with a lock that is innermost.
class ThreadLog {
 public:
  void name(std::uint64_t thread, std::string name, bool knows_gil, bool is_child);

  /// `look` has its time as its start.
  void add(ThreadSample look);
  /// Nothing is known of the thread from then until its next look.
  void end(std::uint64_t thread, Time now);
  void end_all(Time now);

  /// Gives the number of samples that found no room since the last call.
  std::uint64_t write(Visitor& out);

 private:
  struct Name : Thread {
    std::string text;
  };

  void close(ThreadSample sample, Time now);

  std::mutex mutex_;
  std::map<std::uint64_t, ThreadSample> open_;
  std::vector<Name> names_;
  std::vector<ThreadSample> closed_;
  std::uint64_t dropped_ = 0;
};

}  // namespace utilyze::capture
