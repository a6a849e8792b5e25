#include "analysis/ranks/pipelines.h"

#include <algorithm>
#include <set>

#include "analysis/common/side_by_side.h"

namespace utilyze::analysis {
namespace {

/// Stages wait about as long in messages while they fill as in a collective while they drain.
constexpr double kMinTimeInMessages = 0.1;
/// Activations are a fair part of what stages exchange. Metrics, beside gradients, are not.
constexpr double kMinBytesInMessages = 0.01;

/// After start-up.
struct Traffic {
  double ns = 0;
  double bytes = 0;
  bool has_sizes = true;

  void add(Tape<Arrival>& arrivals, Time steady_from) {
    for (std::size_t index = 0; index < arrivals.size(); ++index) {
      if (const Arrival& arrival = arrivals.load(index); arrival.start() >= steady_from) {
        const bool has_size = arrival.bytes != Arrival::kUnknown;
        ns += static_cast<double>(arrival.ns);
        bytes += has_size ? static_cast<double>(arrival.bytes) : 0;
        has_sizes = has_sizes && has_size;
      }
    }
    arrivals.close();
  }
};

struct AmongStages {
  Traffic messages;
  Traffic collectives;

  [[nodiscard]] bool is_pipeline() const {
    return messages.ns > kMinTimeInMessages * collectives.ns &&
           (!messages.has_sizes || messages.bytes >= kMinBytesInMessages * collectives.bytes);
  }
};

}  // namespace

Pipelines::Pipelines(std::vector<Member>& members, std::map<LaneKey, std::vector<Track>>& lanes)
    : firsts_(members.size()) {
  std::vector<std::vector<LaneKey>> ties(members.size());
  for (const auto& [key, tracks] : lanes) {
    for (const Track& track : tracks) {
      if (key.kind == LaneKey::Kind::kMessages && members[track.member].is_stage) {
        ties[track.member].push_back(key);
      }
    }
  }
  for (const auto& [first, stages] : groups_of(ties)) {
    for (const std::size_t stage : stages) {
      firsts_[stage] = first;
    }
  }
  dissolve_others(members, lanes);
}

// A message to a rank without a trace may be to a stage.
void Pipelines::dissolve_others(std::vector<Member>& members,
                                std::map<LaneKey, std::vector<Track>>& lanes) {
  std::vector<AmongStages> sums(members.size());
  for (auto& [key, tracks] : lanes) {
    const bool is_message = key.kind == LaneKey::Kind::kMessages;
    const bool counts = joins_stages(tracks) || (is_message && tracks.size() == 1);
    for (Track& track : tracks) {
      if (const Member& member = members[track.member]; counts && member.is_stage) {
        AmongStages& sum = sums[firsts_[track.member]];
        (is_message ? sum.messages : sum.collectives).add(track.arrivals, member.steady_from);
      }
    }
  }
  for (std::size_t member = 0; member < members.size(); ++member) {
    if (!sums[firsts_[member]].is_pipeline()) {
      members[member].is_stage = false;
      firsts_[member] = member;
    }
  }
}

bool Pipelines::joins_stages(const std::vector<Track>& tracks) const {
  std::set<std::size_t> seen;
  return !std::ranges::all_of(
      tracks, [&](const Track& track) { return seen.insert(firsts_[track.member]).second; });
}

}  // namespace utilyze::analysis
