// Records in, profile out.
#pragma once

#include <utilyze/reader.h>

#include <memory>
#include <string>
#include <vector>

#include "analysis/stream/options.h"
#include "base/pinned.h"
#include "profile/profile.h"

namespace utilyze::analysis {

struct Registry;
class TraceFeed;

struct NamedReader {
  std::string path;
  TraceReader* reader = nullptr;
};

/// Memory follows the number of distinct shapes and page runs, provided that advance() is called
/// along the way.
class Analyzer : Pinned {
 public:
  explicit Analyzer(const Options& options = {});
  ~Analyzer();

  /// Where one trace's records go: its process and devices first. Their shapes must stay valid
  /// until finish(). Devices of several traces are one if they have the same UUID or, lacking that,
  /// the same number, host and rank (or pid, if neither is known).
  Visitor& add_trace(std::string path, const TraceFacts& facts = {});

  /// No record of any trace that starts before `horizon` is still to come.
  void advance(Time horizon);

  Profile finish();

  /// Does all of the above for whole traces.
  Profile read(const std::vector<NamedReader>& traces, const std::vector<TraceFacts>& facts);

 private:
  std::unique_ptr<Registry> registry_;
  std::vector<std::unique_ptr<TraceFeed>> feeds_;
};

/// Makes the reader skip what it can of all that has no bearing on the work between these times.
void narrow_to_work(TraceReader& reader, Time from, Time until);

/// Reads traces that have a device in common side by side, in time order, and such groups one after
/// another, so that a job's memory does not follow its number of GPUs.
Profile analyze(const std::vector<NamedReader>& traces, const Options& options = {});

}  // namespace utilyze::analysis
