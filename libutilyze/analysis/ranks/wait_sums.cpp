#include "analysis/ranks/wait_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/stacks/line_shares.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kOffsets = 15;
constexpr std::size_t kLinesOfARow = 3;

}  // namespace

// A stage is timed by its busiest lane, as a lane of set-up messages covers little of its time.
void WaitSums::begin_lane(const LaneKey& key, const std::string& group,
                          const std::vector<Track>& tracks, bool joins_stages) {
  lane_ = key;
  joins_stages_ = joins_stages;
  lane_row_ = {.group = group,
               .group_size = tracks.front().group_size,
               .traced_ranks = static_cast<std::uint32_t>(tracks.size())};
  for (const Track& track : tracks) {
    if (MemberSums& sums = sums_[track.member];
        key.kind == LaneKey::Kind::kMessages && track.arrivals.size() > sums.timed_count) {
      sums.timed_count = track.arrivals.size();
      sums.timed_lane = key;
      sums.stage = {};
      sums.host.clear();
    }
  }
}

WaitSums::Row& WaitSums::row_of(const Arrival& arrival) {
  const std::optional<std::uint32_t> bits =
      arrival.bytes == Arrival::kUnknown
          ? std::nullopt
          : std::optional<std::uint32_t>(std::bit_width(arrival.bytes));
  const auto [entry, is_new] = rows_.try_emplace({lane_.group, arrival.operation, bits});
  if (CollectiveRow& row = entry->second.row; is_new) {
    row = lane_row_;
    row.operation = arrival.operation;
    row.size_bits = bits;
  }
  return entry->second;
}

void WaitSums::add_to_stage(const Present& one) {
  MemberSums& sums = sums_[one.member];
  const Window& window = one.arrival.window;
  add_to(sums.stage.span_ns, whole(window.ns));
  add_to(sums.stage.compute_ns, whole(window.compute_ns));
  add_to(sums.stage.host_ns, whole(window.host_ns));
  for (const HostShare& part : window.host) {
    sums.host[part.stack] += whole(part.ns);
  }
}

// Other work runs beside a collective until it needs the result, so the transfer is the last part
// to be overlapped.
void WaitSums::add_one(const Present& one, std::optional<std::uint64_t> transfer_ns) {
  const Arrival& arrival = one.arrival;
  const std::uint64_t bytes = arrival.bytes == Arrival::kUnknown ? 0 : arrival.bytes;
  const std::uint64_t wait_ns = arrival.ns - transfer_ns.value_or(arrival.ns);
  auto& [row, members, stacks] = row_of(arrival);
  members.insert(members_[one.member].rank);
  add_to(stacks[arrival.stack], arrival.ns);
  ++row.count;
  add_to(row.bytes, bytes);
  add_to(row.total_ns, arrival.ns);
  MemberSums& sums = sums_[one.member];
  if (transfer_ns) {
    ++row.matched_count;
    add_to(row.matched_bytes, bytes);
    add_to(row.transfer_ns, *transfer_ns);
    add_to(row.wait_ns, wait_ns);
    sums.time.is_matched = true;
    add_to(sums.time.wait_ns, wait_ns);
  }
  const std::uint64_t rest_ns = std::min(arrival.exposed_ns, arrival.ns - wait_ns);
  const Exposed exposed{arrival.exposed_ns - rest_ns, rest_ns};
  add_members(sums.all, exposed, &Exposed::wait_ns, &Exposed::rest_ns);
  if (arrival.start() >= members_[one.member].steady_from) {
    add_members(sums.steady, exposed, &Exposed::wait_ns, &Exposed::rest_ns);
    add_to(sums.stage_wait_ns, joins_stages_ ? exposed.wait_ns : 0);
  }
}

// A sender, or the root of a broadcast, may end long before the others.
void WaitSums::add_offsets(std::span<const Present> ranks) {
  using enum CollectiveOperation;
  const auto& [first, reference] = ranks.front();
  if (reference.operation == kBroadcast || reference.operation == kReduce ||
      reference.operation == kSend) {
    return;
  }
  for (const auto& [member, arrival] : ranks.subspan(1)) {
    MemberSums& sums = sums_[member];
    if (sums.offsets.empty() || first < sums.reference) {
      sums.reference = first;
      sums.offsets.clear();
    }
    if (sums.reference == first && sums.offsets.size() < kOffsets) {
      sums.offsets.push_back(
          static_cast<double>(static_cast<std::int64_t>(arrival.end - reference.end)));
    }
  }
}

// Each rank is waited for by all that came before it, so ranks that are late together all count.
void WaitSums::add_late(std::span<const Present> ranks) {
  by_coming_.clear();
  for (const Present& one : ranks) {
    by_coming_.push_back(&one);
  }
  std::ranges::sort(by_coming_, std::greater(), [](const Present* one) { return one->arrival.ns; });
  const bool is_message = lane_.kind == LaneKey::Kind::kMessages;
  std::uint64_t waiting = 0;
  std::uint64_t their_ns = 0;
  for (const Present* one : by_coming_) {
    const Arrival& arrival = one->arrival;
    if (is_message || arrival.counts) {
      add_to(sums_[one->member].time.late_ns,
             (their_ns - waiting * arrival.ns) / (ranks.size() - 1));
    }
    if (!is_message || (arrival.counts && !arrival.gathers)) {
      ++waiting;
      their_ns += arrival.ns;
    }
  }
}

void WaitSums::add(std::span<const Present> ranks) {
  const auto ns_of = [](const Present& one) { return one.arrival.ns; };
  const Present& last = *std::ranges::min_element(ranks, {}, ns_of);
  for (const Present& one : ranks) {
    const Arrival& arrival = one.arrival;
    if (arrival.counts) {
      add_one(one, ranks.size() > 1 ? std::optional(last.arrival.ns) : std::nullopt);
    }
    if (sums_[one.member].timed_lane == lane_ && arrival.is_selected &&
        arrival.end - whole(arrival.window.ns) >= members_[one.member].steady_from) {
      add_to_stage(one);
    }
  }
  if (ranks.size() > 1) {
    add_late(ranks);
    add_offsets(ranks);
  }
}

// A GPU that ranks share transfers with nothing beside it only while each of them does.
void WaitSums::finish_members(Profile& profile) {
  std::map<DeviceId, std::pair<std::uint64_t, std::uint64_t>> transfers;  // All, and steady.
  std::vector<std::int64_t> offsets;
  for (auto next = sums_.begin(); const Member& member : members_) {
    const MemberSums& sums = *next++;
    ProcessRow& process = *member.process;
    offsets.push_back(
        sums.offsets.empty() ? 0 : offsets[sums.reference] + std::llround(median_of(sums.offsets)));
    process.clock_offset_ns = process.host == members_.front().process->host ? 0 : offsets.back();
    const auto time = std::ranges::find(process.gpus, member.device, &ProcessTime::device);
    if (time == process.gpus.end() || !sums.time.is_matched) {
      continue;
    }
    time->is_matched = true;
    time->wait_ns = sums.time.wait_ns;
    time->late_ns = sums.time.late_ns;
    time->exposed_wait_ns = std::min(sums.all.wait_ns, time->exposed_communication_ns);
    auto& [all, steady] =
        transfers.try_emplace(member.device, UINT64_MAX, UINT64_MAX).first->second;
    all = std::min(all, time->exposed_communication_ns - time->exposed_wait_ns);
    steady = std::min(steady, sums.steady.rest_ns);
  }
  for (DeviceRow& device : profile.devices) {
    if (const auto found = transfers.find(device.id); found != transfers.end()) {
      TimeSplit& time = device.time;
      const auto [all, steady] = found->second;
      const std::uint64_t steady_ns =
          time.communication_only_ns -
          std::min(time.startup.communication_only_ns, time.communication_only_ns);
      time.waiting_ns = time.communication_only_ns - std::min(all, time.communication_only_ns);
      time.startup.waiting_ns =
          *time.waiting_ns - std::min(steady_ns - std::min(steady, steady_ns), *time.waiting_ns);
    }
  }
}

void WaitSums::finish_stages(Profile& profile) {
  const StackSums of_all = compute_of(members_);
  for (auto next = sums_.begin(); const Member& member : members_) {
    if (MemberSums& sums = *next++; member.is_stage && sums.stage.span_ns > 0) {
      Stage& stage = profile.ranks.stages.emplace_back(std::move(sums.stage));
      stage.rank = member.rank;
      stage.wait_ns = std::min(sums.stage_wait_ns, stage.span_ns);
      stage.compute_lines = excess_compute(stacks_, member, of_all, members_.size());
      stage.host_lines = largest_lines(stacks_, sums.host);
    }
  }
  std::ranges::stable_sort(profile.ranks.stages, {}, &Stage::rank);
}

void WaitSums::finish(Profile& profile) {
  finish_members(profile);
  finish_stages(profile);
  Ranks found;
  for (auto& [key, sums] : rows_) {
    CollectiveRow& row = found.collectives.emplace_back(std::move(sums.row));
    row.members.assign(sums.members.begin(), sums.members.end());
    std::ranges::sort(row.members);
    row.lines = largest_lines(stacks_, sums.stacks);
    keep_largest(row.lines, &LineShare::amount, kLinesOfARow);
  }
  profile.ranks.add(found);
}

}  // namespace utilyze::analysis
