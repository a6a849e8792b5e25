#include "analysis/ranks/hangs.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "analysis/stacks/line_shares.h"
#include "trace/communication.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxCalls = 1U << 18U;
constexpr std::size_t kMaxHangs = 16;

using Call = LastCalls::Call;

std::uint64_t count_of(const std::vector<Call>& calls) {
  return calls.empty() ? 0 : calls.back().sequence + 1;
}

/// Null if it was not made, or is no longer remembered.
const Call* call_at(const std::vector<Call>& calls, std::uint64_t sequence) {
  const auto found = std::ranges::lower_bound(calls, sequence, {}, &Call::sequence);
  return found != calls.end() && found->sequence == sequence ? &*found : nullptr;
}

/// The ranks of an all-to-all send different amounts, and a message's two ends are two operations.
bool differ(const Call& one, const Call& other) {
  return !one.peer && one.operation != CollectiveOperation::kAllToAll &&
         (one.operation != other.operation ||
          (one.bytes && other.bytes && one.bytes != other.bytes));
}

/// Puts first those for which a rank is missing that waits in no other.
void order_by_cause(std::vector<Hang>& hangs) {
  std::set<std::uint32_t> waiting;
  for (const Hang& hang : hangs) {
    for (const HangParty& party : hang.parties) {
      if (party.has_entered) {
        waiting.insert(party.ranks.begin(), party.ranks.end());
      }
    }
  }
  for (Hang& hang : hangs) {
    for (HangParty& party : hang.parties) {
      party.waits_elsewhere =
          !party.has_entered && std::ranges::all_of(party.ranks, [&](std::uint32_t rank) {
            return waiting.contains(rank);
          });
    }
  }
  keep_largest(
      hangs,
      [](const Hang& hang) {
        const auto is_cause = [](const HangParty& party) {
          return !party.has_entered && !party.waits_elsewhere;
        };
        return std::tuple(std::ranges::all_of(hang.parties, &HangParty::has_entered),
                          std::ranges::any_of(hang.parties, is_cause), hang.waited_ns);
      },
      kMaxHangs);
}

}  // namespace

void LastCalls::add(const LastCall& record, StackId its_stack) {
  if (record.start > start) {
    *this = {record.start, record.start - std::min(record.since, record.start), its_stack, {}, 0};
  }
  if (record.start < start || record.group.empty() || ++count > kMaxCalls) {
    return;
  }
  InGroup& group = groups[{std::string(record.group), record.group_rank.value_or(0)}];
  group.size = record.group_size.value_or(0);
  if (record.sequence) {
    (record.peer ? group.messages : group.collectives)
        .push_back({*record.sequence, record.operation, record.bytes, record.peer});
  }
}

void LastCalls::forget_if_before(const CollectiveCall& call) {
  if (groups.empty() || call.peer || call.operation == CollectiveOperation::kAllToAll) {
    return;
  }
  const auto own = groups.find({std::string(call.group), call.group_rank.value_or(0)});
  if (own != groups.end() && call.sequence >= count_of(own->second.collectives)) {
    groups.clear();
  }
}

void HangFinder::add(const LastCalls& calls, const ProcessRow& process) {
  for (const auto& [key, own] : calls.groups) {
    const auto& [name, group_rank] = key;
    const Caller caller{process.rank.value_or(group_rank), calls.still_ns, calls.stack};
    Group& group = groups_[name];
    group.size = own.size;
    std::vector<Call> collectives = own.collectives;
    std::ranges::sort(collectives);
    group.collectives[collectives].push_back(caller);
    // An all-to-all is the one operation in which a rank sends to itself.
    std::vector<Call> all_to_alls;
    for (const Call& call : own.messages) {
      if (call.peer == group_rank && call.operation == CollectiveOperation::kSend) {
        all_to_alls = {{call.sequence, CollectiveOperation::kAllToAll}};
      }
    }
    group.all_to_alls[all_to_alls].push_back(caller);
    group.messages[group_rank] = {caller, own.messages};
  }
}

std::optional<Hang> HangFinder::open_in(const Histories& histories, const Stacks& stacks) {
  std::set<std::uint64_t> counts;
  std::map<std::uint64_t, Call> calls;
  std::uint64_t open = UINT64_MAX;
  for (const auto& [history, callers] : histories) {
    counts.insert(count_of(history));
    for (const Call& call : history) {
      if (differ(calls.try_emplace(call.sequence, call).first->second, call)) {
        open = std::min(open, call.sequence);
      }
    }
  }
  open = counts.size() > 1 ? std::min(open, *counts.begin()) : open;
  if (open == UINT64_MAX) {
    return std::nullopt;
  }
  Hang hang{.number = open + 1};
  std::map<std::tuple<bool, CollectiveOperation, std::optional<std::uint64_t>, StackId>, HangParty>
      parties;
  for (const auto& [history, callers] : histories) {
    const bool has_entered = count_of(history) > open;
    const Call* known = call_at(history, open);
    const Call call = known == nullptr ? Call{} : *known;
    for (const Caller& caller : callers) {
      HangParty& party =
          parties[{!has_entered, call.operation, call.bytes, stacks.node(caller.stack).line}];
      if (party.ranks.empty()) {
        const std::vector<LineShare> lines = largest_lines(stacks, {{caller.stack, 1}});
        party = {{},
                 has_entered,
                 call.operation,
                 call.bytes,
                 lines.empty() ? std::nullopt : std::optional(lines.front())};
      }
      party.ranks.push_back(caller.rank);
      hang.waited_ns = std::max(hang.waited_ns, has_entered ? caller.still_ns : 0);
    }
  }
  for (auto& [key, party] : parties) {
    std::ranges::sort(party.ranks);
    hang.parties.push_back(std::move(party));
  }
  std::ranges::stable_sort(hang.parties, std::greater(), [](const HangParty& party) {
    return std::pair(party.has_entered, party.ranks.size());
  });
  return hang.waited_ns >= kStandstillNs ? std::optional(hang) : std::nullopt;
}

// Each pair is looked at from the end that is ahead.
void HangFinder::add_open_messages(const Group& group, const Stacks& stacks,
                                   std::vector<Hang>& hangs) {
  for (const auto& [rank, own] : group.messages) {
    for (const Call& call : own.second) {
      const auto peer = group.messages.find(call.peer.value_or(rank));
      if (peer == group.messages.end() || peer->first == rank) {
        continue;
      }
      std::vector<Call> answers;
      std::ranges::copy_if(peer->second.second, std::back_inserter(answers),
                           [&, rank = rank](const Call& other) {
                             return other.peer == rank && other.operation != call.operation;
                           });
      if (count_of(answers) <= call.sequence) {
        // Only the latest message is remembered, so the size of an earlier one is unknown.
        Call first = call;
        first.sequence = count_of(answers);
        first.bytes = first.sequence == call.sequence ? call.bytes : std::nullopt;
        if (const auto hang =
                open_in({{{first}, {own.first}}, {answers, {peer->second.first}}}, stacks)) {
          hangs.push_back(*hang);
        }
      }
    }
  }
}

std::vector<Hang> HangFinder::hangs(const Stacks& stacks) const {
  std::vector<Hang> all;
  for (const auto& [name, group] : groups_) {
    std::vector<Hang> open;
    for (const Histories* histories : {&group.collectives, &group.all_to_alls}) {
      if (const std::optional<Hang> hang = open_in(*histories, stacks)) {
        open.push_back(*hang);
      }
    }
    if (group.all_to_alls.size() == 1) {
      add_open_messages(group, stacks, open);
    }
    for (Hang& hang : open) {
      hang.group = name;
      hang.group_size = group.size;
      all.push_back(std::move(hang));
    }
  }
  order_by_cause(all);
  return all;
}

bool HangFinder::may_miss_one() const {
  return std::ranges::any_of(groups_, [](const auto& named) {
    const auto& members = named.second.messages;
    const auto stands_still = [](const auto& one) {
      return one.second.first.still_ns >= kStandstillNs;
    };
    return members.size() < named.second.size && std::ranges::any_of(members, stands_still);
  });
}

}  // namespace utilyze::analysis
