// Compares the last calls of ranks that stand still, to find the collectives that cannot end.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace utilyze::analysis {

/// What one trace's latest LastCall records say.
struct LastCalls {
  struct Call {
    std::uint64_t sequence = 0;
    CollectiveOperation operation = CollectiveOperation::kUnknown;
    std::optional<std::uint64_t> bytes{};
    std::optional<std::uint32_t> peer{};

    friend auto operator<=>(const Call&, const Call&) = default;
  };
  struct InGroup {
    std::uint32_t size = 0;
    std::vector<Call> collectives{};
    std::vector<Call> messages{};
  };

  void add(const LastCall& record, StackId its_stack);
  /// A process that is killed soon after it went on has had no time to say so.
  void forget_if_before(const CollectiveCall& call);

  Time start = 0;
  std::uint64_t still_ns = 0;
  StackId stack = 0;
  std::map<std::pair<std::string, std::uint32_t>, InGroup> groups;  ///< By its rank in them too.
  std::size_t count = 0;
};

class HangFinder {
 public:
  void add(const LastCalls& calls, const ProcessRow& process);
  /// The few that matter most, the one that holds up the others first.
  [[nodiscard]] std::vector<Hang> hangs(const Stacks& stacks) const;
  [[nodiscard]] bool may_miss_one() const;

 private:
  using Call = LastCalls::Call;

  struct Caller {
    std::uint32_t rank = 0;
    std::uint64_t still_ns = 0;
    StackId stack = 0;
  };
  /// Callers by their calls. Equal ranks share one list, however large the job is.
  using Histories = std::map<std::vector<Call>, std::vector<Caller>>;
  struct Group {
    std::uint32_t size = 0;
    Histories collectives;
    Histories all_to_alls;
    std::map<std::uint32_t, std::pair<Caller, std::vector<Call>>> messages;  // By rank within it.
  };

  static std::optional<Hang> open_in(const Histories& histories, const Stacks& stacks);
  static void add_open_messages(const Group& group, const Stacks& stacks, std::vector<Hang>& hangs);

  std::map<std::string, Group> groups_;
};

}  // namespace utilyze::analysis
