// Finds each collective on all of its ranks, and splits its time into waiting and transfer.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/ranks/lanes.h"

namespace utilyze::analysis {

/// No rank leaves a collective before the last has come, so the shortest of its durations is the
/// transfer, and what the others have beyond that is waiting. That needs no common clock.
class Matching {
 public:
  /// 0 for an unknown group, and for any beyond a limit.
  std::uint32_t group_number(std::string_view name);
  void add(Member member, std::map<LaneKey, Track> tracks);

  /// Once the profile has all devices, and while the members' processes are still there.
  void finish(Profile& profile);

  Spool spool;

 private:
  bool give_ranks();

  Interned<std::string> groups_;
  std::uint32_t latest_group_ = 0;
  std::vector<Member> members_;
  std::map<LaneKey, std::vector<Track>> lanes_;
};

}  // namespace utilyze::analysis
