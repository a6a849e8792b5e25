// Records in, report out.
#pragma once

#include <utilyze/reader.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "report/report.h"
#include "report/selection.h"

namespace utilyze::analysis {

struct Options {
  /// Charges unified-memory traffic to kernels, and skips the counters.
  bool memory_in_detail = false;
  std::optional<std::uint64_t> watched_address{};  ///< Whose page's history is wanted.
  Selection selection{};
  /// analyze() calls it between chunks, with the share of the kernels that it has read.
  std::function<void(double)> progress{};
  /// Lists every step of a loop, however many there are, instead of a sample of them.
  bool keep_all_steps = false;
  /// The job's first work, if that is not in the traces. A selection's times count from it.
  std::optional<Time> origin{};
};

/// What must be known of a trace before it is read.
struct TraceFacts {
  bool has_launches = false;
  // Only for a selection that cuts by time.
  Time first_work = 0;
  Time first_of_all = 0;
  /// Only for a selection of steps: from when until when each of its devices runs them.
  std::map<DeviceId, std::pair<Time, Time>> steps{};
  bool has_stalls = false;
  bool in_bursts = false;
  bool lacks_start = false;   ///< Its first segment is missing.
  bool lacks_middle = false;  ///< A later one is.

  [[nodiscard]] bool is_excerpt() const { return in_bursts || lacks_start || lacks_middle; }
};

struct NamedReader {
  std::string path;
  TraceReader* reader = nullptr;
};

/// Memory follows the number of distinct shapes and page runs, provided that advance() is called
/// along the way.
class Analyzer {
 public:
  explicit Analyzer(const Options& options = {});
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;
  Analyzer(Analyzer&&) = delete;
  Analyzer& operator=(Analyzer&&) = delete;
  ~Analyzer();

  /// Where one trace's records go: its process and devices first. Their shapes must stay valid
  /// until finish(). Devices of several traces are one if they have the same UUID or, lacking that,
  /// the same number, host and rank (or pid, if neither is known).
  Visitor& add_trace(std::string path, const TraceFacts& facts = {});

  /// No record of any trace that starts before `horizon` is still to come.
  void advance(Time horizon);

  Report finish();

 private:
  /// Reads the traces, of which this analyser has seen nothing yet.
  Report read(const std::vector<NamedReader>& traces, const std::vector<TraceFacts>& facts);

  friend Report analyze(const std::vector<NamedReader>& traces, const Options& options);

  struct State;
  std::unique_ptr<State> state_;
};

/// Makes the reader skip what it can of all that has no bearing on the work between these times.
void narrow_to_work(TraceReader& reader, Time from, Time until);

/// Reads traces that have a device in common side by side, in time order, and such groups one after
/// another, so that a job's memory does not follow its number of GPUs.
Report analyze(const std::vector<NamedReader>& traces, const Options& options = {});

}  // namespace utilyze::analysis
