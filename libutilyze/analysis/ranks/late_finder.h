// Tells which rank the others wait for, and what it does meanwhile.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/ranks/lanes.h"

namespace utilyze::analysis {

/// One rank's part in the collective at hand.
struct Present {
  std::uint32_t member = 0;
  Arrival arrival;
};

/// From one collective's end to another's, all ranks spend the same time: computing, idle, or
/// communicating. The one that communicates the least is late, by what it has more of the first
/// two. What it has more of in other lanes is another rank's doing.
///
/// Under DDP a late rank is late for each bucket again, while the others compute beside their
/// waiting. So collectives are added up until the step ends or another rank falls behind.
class LateFinder {
 public:
  LateFinder(std::span<const Member> members, const Stacks& stacks, std::uint64_t step_count);

  /// In order, lane after lane. `step` is 0 if it is unknown.
  void add(std::span<const Present> ranks, std::uint64_t step);
  void end_lane();
  Lateness finish();

 private:
  struct Sums {
    double exposed_ns = 0;
    double compute_ns = 0;
    double host_ns = 0;
    double threads = 0;
    HostShares host{};

    void add(const Sums& more, double factor);
  };
  struct Blame {
    double ns = 0;
    StackSums stacks{};
  };
  using Blames = std::map<std::pair<std::uint32_t, LateCause>, Blame>;  // By member too.
  /// Of one step, or of a few.
  struct Verdict {
    double ns = 0;
    double saving_ns = 0;
    double compared_ns = 0;
    LateStep worst{};  // Its rank is a member.
    StackId stack = 0;
  };

  void end_episode();
  void blame_host(std::size_t late, double ns);
  void blame(std::size_t late, LateCause cause, StackId stack, double ns);
  void draw(const Sums& all, double floor_ns);
  [[nodiscard]] LateCause cause_of(StackId stack) const;

  std::span<const Member> members_;
  const Stacks& stacks_;
  std::uint64_t steps_per_verdict_;

  // The episode at hand.
  std::vector<std::uint32_t> present_;
  std::vector<Sums> sums_;
  std::uint64_t step_ = 0;
  double episode_ns_ = 0;
  bool shares_gpu_ = false;

  // The lane at hand.
  std::map<std::uint64_t, Verdict> lane_verdicts_;
  Blames lane_blames_;

  // Groups wait side by side, and often for the same rank. So each step and each rank has the
  // figures of the one lane in which they are the largest.
  std::map<std::uint64_t, Verdict> verdicts_;
  Blames blames_;
  LateMap map_;
  std::vector<std::uint32_t> rows_;  // By member.
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, LateCell> cells_;
};

/// Where the member computes for longer than the others do on average.
std::vector<LineShare> excess_compute(const Stacks& stacks, const Member& member,
                                      const StackSums& of_all, std::size_t count);
StackSums compute_of(std::span<const Member> members);

}  // namespace utilyze::analysis
