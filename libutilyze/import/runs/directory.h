// Opens the traces, summaries and saved reports in a directory, and passes over everything else.
#pragma once

#include <sys/types.h>
#include <utilyze/status.h>

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "import/runs/runs.h"
#include "import/runs/trace_file.h"

namespace utilyze::import {

struct Contents {
  std::vector<TraceFile> traces{};
  std::vector<SummaryFile> summaries{};
  std::vector<Run> reports{};  ///< Each is a saved report, with its path as its label.

  [[nodiscard]] bool has_recordings() const { return !traces.empty() || !summaries.empty(); }
  /// Takes the traces and the summaries of `more`.
  void take_recordings(Contents& more);
};

/// Sorted, and without hidden entries, such as those that rsync and NFS leave.
struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> subdirectories;
};

Result<Listing> list_directory(const std::string& path);

/// Opens each file once, by however many names it is reached.
class Opener {
 public:
  enum class Accept : std::uint8_t { kTraces, kTracesAndReports };

  Opener(Accept accept, OpenLog& log) : accept_(accept), log_(log) {}

  /// For a file that the user named, which must be readable.
  Status add_file(const std::string& path, Contents& contents);

  /// For the files of a directory. One that is not a trace is a warning, but a trace that cannot be
  /// read is a failure: the others alone would give a wrong total.
  Status add_entries(const std::vector<std::string>& paths, Contents& contents);

  /// The files directly inside, and those in the directories that `utilyze run` made there.
  /// Without any such trace, those in the directories that rocprofv3 made.
  Result<Contents> open_directory(const std::string& path);

  /// For each trace that is the newest segment of its run, opens the run's other files beside it.
  /// With `only_live`, only for those that are still being written.
  Status add_siblings(Contents& contents, bool only_live = false);

  /// How many files were left out because they were open already.
  [[nodiscard]] std::size_t repeated() const { return repeated_; }

 private:
  Status add_siblings_of(std::size_t head, Contents& contents);

  Accept accept_;
  OpenLog& log_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  std::size_t repeated_ = 0;
};

}  // namespace utilyze::import
