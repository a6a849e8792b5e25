// Follows one process's work on one GPU, and notes what came before each of its collectives.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/ranks/lanes.h"
#include "analysis/time/time_ledger.h"

namespace utilyze::analysis {

/// A Collective record, with the number of its group.
struct KernelCall {
  Time start = 0;
  std::uint16_t stream = 0;
  std::uint16_t trace = 0;
  std::uint32_t group = 0;
  CollectiveCall call{};
};

struct RankWork {
  const WorkRole& role;
  Time start = 0;
  Time end = 0;
  std::uint16_t stream = 0;  ///< 0 in a graph, whose nodes run on any.
  LaunchSite site{};
  std::uint64_t device_idle_ns = 0;  ///< Just before it. The GPU's ledger gives that to its lines.
};

/// The HostShare::line of each stack.
using StackLines = absl::flat_hash_map<StackId, std::uint32_t>;

/// Feed it work, samples and pauses together in order of their starts. It passes over all that
/// comes before the process first communicates.
class RankLog {
 public:
  RankLog(Spool& spool, const StackLines& lines) : spool_(spool), lines_(lines) {}

  [[nodiscard]] bool communicates() const { return until_ != 0; }

  /// `calls` are those of a communication kernel.
  void add_work(const RankWork& work, std::span<const KernelCall> calls);
  void add_sample(const IdleCharges::Sample& sample) { charges_.add_sample(sample, until_); }
  void add_pause(Time start, Time end);
  void finish();

  bool shares_gpu = false;  ///< With another process that communicates.

  // After finish().
  [[nodiscard]] std::map<LaneKey, Track> take_tracks();
  [[nodiscard]] bool is_stage() const;
  /// What the host was seen doing while this process had no work, but the GPU had another's.
  [[nodiscard]] const GapLog& hidden_gaps() const { return hidden_gaps_; }

 private:
  struct Totals {
    double compute_ns = 0;
    double host_ns = 0;
    double threads = 0;
  };
  struct Lane {
    Track track;
    Time since = 0;  // The end of its last arrival.
    Totals before{};
    HostShares host{};
  };
  struct Open {
    Time end = 0;
    std::uint64_t exposed_ns = 0;
    std::vector<std::pair<Lane*, Arrival>> arrivals{};
  };

  void advance(Time to);
  void add_gap(const RankWork& work);
  void open(const RankWork& work, std::span<const KernelCall> calls);
  Lane& lane_of(const RankWork& work, const KernelCall* record);
  void close(const Open& kernel);
  void share_out_host_time();
  [[nodiscard]] bool has_pause(Time start, Time end) const;

  Spool& spool_;
  const StackLines& lines_;
  std::map<LaneKey, Lane> lanes_;
  std::vector<Open> open_;  // The one that ends first is the last.
  Totals totals_;
  StackSums host_;  // Since the last collective.
  Time now_ = 0;
  Time until_ = 0;
  Time compute_until_ = 0;
  bool was_selected_ = false;  // The latest work.
  bool downloaded_ = false;    // The latest work was a copy to the host.
  std::vector<Extent> pauses_;
  IdleCharges charges_;
  GapLog hidden_gaps_;
  std::uint64_t messages_ = 0;
  std::uint64_t one_way_messages_ = 0;
};

}  // namespace utilyze::analysis
