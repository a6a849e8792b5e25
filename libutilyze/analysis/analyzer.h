// Records in, report out.
#pragma once

#include <utilyze/reader.h>

#include <memory>
#include <string>
#include <vector>

#include "analysis/report.h"

namespace utilyze::analysis {

struct Options {
  /// Charges unified-memory traffic to kernels, and skips the counters.
  bool memory_in_detail = false;
  std::optional<std::uint64_t> watched_address{};  ///< Whose page's history is wanted.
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
  Visitor& add_trace(std::string path);

  /// No record of any trace that starts before `horizon` is still to come.
  void advance(Time horizon);

  Report finish();

 private:
  struct State;
  class TraceFeed;
  std::unique_ptr<State> state_;
};

struct NamedReader {
  std::string path;
  TraceReader* reader = nullptr;
};

/// Reads the traces side by side, in time order.
Report analyze(const std::vector<NamedReader>& traces, const Options& options = {});

}  // namespace utilyze::analysis
