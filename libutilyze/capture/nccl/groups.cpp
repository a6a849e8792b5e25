#include "capture/nccl/groups.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// A rank that has left a group early is what others wait for, so ended ones are kept for a while.
constexpr std::ptrdiff_t kMaxEndedGroups = 64;

}  // namespace

CollectiveCall GroupCall::named(std::string& name) const {
  name = hexadecimal(hash);
  CollectiveCall whole = call;
  whole.group = name;
  return whole;
}

GroupCall Group::describe(CollectiveOperation operation, std::optional<std::uint64_t> bytes) const {
  const bool is_part = operation == CollectiveOperation::kAllGather ||
                       operation == CollectiveOperation::kReduceScatter;
  GroupCall described = empty_;
  described.call.operation = operation;
  described.call.bytes = bytes && is_part ? *bytes * empty_.call.group_size.value_or(1) : bytes;
  return described;
}

// A graph's replay repeats a number, and so does not count.
void Group::count_collective(GroupCall& collective, std::uint64_t number) {
  CollectiveCall& call = collective.call;
  const std::scoped_lock lock(mutex_);
  std::uint64_t& count = counts_.at(static_cast<std::size_t>(call.operation) % counts_.size());
  count_ += number + 1 - std::exchange(count, number + 1);
  call.sequence = count_ - 1;
  collectives_.at(count_ % kRemembered) = {count_, call.bytes, call.operation};
}

void Group::count_message(GroupCall& message, std::uint32_t peer) {
  CollectiveCall& call = message.call;
  const std::scoped_lock lock(mutex_);
  Remembered& last = messages_[{peer, call.operation}];
  call.peer = peer;
  call.sequence = last.count;
  last = {last.count + 1, call.bytes, call.operation};
}

std::vector<GroupCall> Group::last_calls() const {
  std::vector<GroupCall> calls{empty_};
  const auto add = [&](const Remembered& last, std::optional<std::uint32_t> peer) {
    CollectiveCall& call = calls.emplace_back(empty_).call;
    call.operation = last.operation;
    call.sequence = last.count - 1;
    call.bytes = last.bytes;
    call.peer = peer;
  };
  const std::scoped_lock lock(mutex_);
  for (std::size_t place = 1; place <= kRemembered; ++place) {
    if (const Remembered& last = collectives_.at((count_ + place) % kRemembered); last.count > 0) {
      add(last, std::nullopt);
    }
  }
  for (const auto& [key, last] : messages_) {
    add(last, key.first);
  }
  return calls;
}

Groups& Groups::instance() {
  static auto* const groups = new Groups;
  return *groups;
}

Group& Groups::add(std::uint64_t hash, std::uint32_t size, std::uint32_t rank) {
  has_peers_ = has_peers_ || size > 1;
  note_call();
  const std::scoped_lock lock(mutex_);
  const auto has_ended = [](const std::unique_ptr<Group>& group) {
    return group->has_ended.load();
  };
  if (std::ranges::count_if(groups_, has_ended) > kMaxEndedGroups) {
    groups_.erase(std::ranges::find_if(groups_, has_ended));
  }
  return *groups_.emplace_back(std::make_unique<Group>(hash, size, rank));
}

std::vector<GroupCall> Groups::last_calls() const {
  std::vector<GroupCall> calls;
  const std::scoped_lock lock(mutex_);
  for (const auto& group : groups_) {
    std::ranges::move(group->last_calls(), std::back_inserter(calls));
  }
  return calls;
}

void Groups::note_call() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  latest_.store(static_cast<Time>(now.tv_sec) * 1'000'000'000 + static_cast<Time>(now.tv_nsec),
                std::memory_order_relaxed);
}

}  // namespace utilyze::capture
