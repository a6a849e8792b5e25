// Which ranks form a pipeline. Its stages do different work and wait for each other by design.
#pragma once

#include <map>
#include <vector>

#include "analysis/ranks/lanes.h"

namespace utilyze::analysis {

class Pipelines {
 public:
  /// Members whose messages only accompany their collectives are no stages afterwards.
  Pipelines(std::vector<Member>& members, std::map<LaneKey, std::vector<Track>>& lanes);

  [[nodiscard]] bool joins_stages(const std::vector<Track>& tracks) const;

 private:
  void dissolve_others(std::vector<Member>& members, std::map<LaneKey, std::vector<Track>>& lanes);

  std::vector<std::size_t> firsts_;  ///< For each member, the first of its pipeline, or itself.
};

}  // namespace utilyze::analysis
