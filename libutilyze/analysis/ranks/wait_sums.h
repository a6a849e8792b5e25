// Adds up the waiting and the transfer of collectives: by their kind, by rank and by GPU.
#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include "analysis/ranks/late_finder.h"

namespace utilyze::analysis {

class WaitSums {
 public:
  WaitSums(std::span<const Member> members, const Stacks& stacks)
      : members_(members), stacks_(stacks), sums_(members.size()) {}

  void begin_lane(const LaneKey& key, const std::string& group, const std::vector<Track>& tracks,
                  bool joins_stages);
  void add(std::span<const Present> ranks);
  void finish(Profile& profile);

 private:
  struct Row {
    CollectiveRow row;
    absl::flat_hash_set<std::uint32_t> members{};
    StackSums stacks{};
  };
  /// The time of a member's collectives in which it ran nothing else.
  struct Exposed {
    std::uint64_t wait_ns = 0;
    std::uint64_t rest_ns = 0;
  };
  struct MemberSums {
    ProcessTime time{};
    Exposed all{};
    Exposed steady{};
    std::uint64_t stage_wait_ns = 0;
    // From the windows of one of its lanes of messages.
    std::optional<LaneKey> timed_lane{};
    std::size_t timed_count = 0;
    Stage stage{};
    StackSums host{};
    // How far its clock is ahead of another member's, which comes before it.
    std::uint32_t reference = 0;
    std::vector<double> offsets{};
  };

  Row& row_of(const Arrival& arrival);
  void add_one(const Present& one, std::optional<std::uint64_t> transfer_ns);
  void add_to_stage(const Present& one);
  void add_late(std::span<const Present> ranks);
  void add_offsets(std::span<const Present> ranks);
  void finish_members(Profile& profile);
  void finish_stages(Profile& profile);

  std::span<const Member> members_;
  const Stacks& stacks_;
  std::vector<MemberSums> sums_;
  std::vector<const Present*> by_coming_;
  LaneKey lane_;
  bool joins_stages_ = false;
  CollectiveRow lane_row_;
  std::map<std::tuple<std::uint32_t, CollectiveOperation, std::optional<std::uint32_t>>, Row> rows_;
};

}  // namespace utilyze::analysis
