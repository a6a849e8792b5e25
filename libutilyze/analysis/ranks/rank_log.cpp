#include "analysis/ranks/rank_log.h"

#include <algorithm>

#include "trace/communication.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxLanes = 4096;
constexpr std::size_t kMaxOpenKernels = 64;
constexpr std::size_t kMaxPauses = 4;
/// A pipeline fills and drains with messages that go one way. An exchange of halos has none.
constexpr double kMinOneWayPct = 2;
/// With more peers than a stage has, a kernel gathers or scatters.
constexpr std::size_t kNeighbours = 2;

}  // namespace

void HostShares::add(const HostShare& more) {
  auto* same = std::ranges::find(*this, more.line, &HostShare::line);
  if (same != end()) {
    *same = {more.line, more.ns > same->ns ? more.stack : same->stack, same->ns + more.ns};
  } else if (auto* least = std::ranges::min_element(*this, {}, &HostShare::ns);
             least->ns < more.ns) {
    *least = more;
  }
}

// A burst's last work can lie within the pause after it, so the last few are kept.
void RankLog::add_pause(Time start, Time end) {
  if (pauses_.size() == kMaxPauses) {
    pauses_[1].add(pauses_.front());
    pauses_.erase(pauses_.begin());
  }
  pauses_.push_back({start, end});
}

bool RankLog::has_pause(Time start, Time end) const {
  return std::ranges::any_of(pauses_, [&](const Extent& pause) {
    return std::min(end, pause.end) > std::max(start, pause.start) + pause.ns() / 2;
  });
}

// Where several collectives run and nothing else, the one that ends first has that time.
void RankLog::advance(Time to) {
  while (now_ < to || (!open_.empty() && open_.back().end <= to)) {
    const Time next = std::max(now_, open_.empty() ? to : std::min(to, open_.back().end));
    const Time computed = std::clamp(compute_until_, now_, next);
    totals_.compute_ns += static_cast<double>(computed - now_);
    now_ = next;
    if (open_.empty()) {
      totals_.host_ns += shares_gpu ? 0 : static_cast<double>(next - computed);
    } else if (open_.back().exposed_ns += next - computed; open_.back().end <= now_) {
      close(open_.back());
      open_.pop_back();
    }
  }
}

// On a shared GPU, a gap may be another rank's turn. It is the host's if that was seen to launch
// nothing, or if it lies between copies to the host, which take no turns.
void RankLog::add_gap(const RankWork& work) {
  const bool is_certain = !shares_gpu || (work.role.downloads && downloaded_);
  const std::uint64_t ns = work.start - until_;
  const std::uint64_t hidden_ns = ns - std::min(work.device_idle_ns, ns);
  GapLog::Gap hidden{work.start};
  for (const Charge& charge :
       charges_.add_gap(until_, work.start, ns, work.site, work.stream == 0)) {
    if (!charge.is_sampled && !is_certain) {
      continue;
    }
    host_[charge.stack] += charge.ns;
    if (shares_gpu) {
      totals_.host_ns += static_cast<double>(charge.ns);
      hidden.charges.push_back(
          {charge.stack, whole(share(hidden_ns, ns) / 100 * static_cast<double>(charge.ns))});
      hidden.ns += hidden.charges.back().ns;
    }
  }
  if (hidden.ns > 0 && was_selected_ && work.role.selected) {
    hidden_gaps_.add(until_, std::move(hidden));
  }
}

void RankLog::add_work(const RankWork& work, std::span<const KernelCall> calls) {
  if (!communicates()) {
    now_ = until_ = work.start;
  }
  advance(work.start);
  const bool saves = work.role.downloads && downloaded_;
  if (work.start >= until_ + (saves ? 1 : kLongGapNs) && !has_pause(until_, work.start)) {
    add_gap(work);
  }
  downloaded_ = work.role.downloads;
  was_selected_ = work.role.selected;
  const std::uint64_t alone_ns = work.end - std::clamp(until_, work.start, work.end);
  until_ = std::max(until_, work.end);
  if (work.role.kind == WorkKind::kCompute) {
    compute_until_ = std::max(compute_until_, work.end);
    totals_.threads += work.role.threads;
  } else if (work.role.kind == WorkKind::kCommunication) {
    open(work, calls);
  } else if (alone_ns >= kLongGapNs || saves) {
    host_[work.site.stack] += alone_ns;
    totals_.host_ns += shares_gpu && saves ? static_cast<double>(alone_ns) : 0;
  }
}

RankLog::Lane& RankLog::lane_of(const RankWork& work, const KernelCall* record) {
  LaneKey key{.from = work.stream};
  if (record != nullptr && record->group != 0) {
    const CollectiveCall& call = record->call;
    key = {LaneKey::Kind::kCollectives, record->group};
    if (call.operation == CollectiveOperation::kAllToAll) {
      key.kind = LaneKey::Kind::kAllToAll;
    } else if (is_message(call.operation) && call.peer && call.group_rank) {
      key = {LaneKey::Kind::kMessages, record->group, *call.group_rank, *call.peer};
      if (call.operation == CollectiveOperation::kReceive) {
        std::swap(key.from, key.to);
      }
    }
  }
  key = lanes_.size() < kMaxLanes || lanes_.contains(key) ? key : LaneKey{};
  Lane& lane = lanes_.try_emplace(key, Lane{{Tape<Arrival>(spool_)}}).first->second;
  if (key.group != 0) {
    lane.track.group_size = record->call.group_size;
  }
  return lane;
}

// A kernel that exchanges messages with several ranks is in the lane of each. It counts in one in
// which it receives, as a sender need not wait.
void RankLog::open(const RankWork& work, std::span<const KernelCall> calls) {
  const Arrival unknown{.end = work.end,
                        .ns = work.end - work.start,
                        .stack = work.site.stack,
                        .operation = work.role.operation,
                        .is_selected = work.role.selected,
                        .counts = false};
  Open kernel{work.end};
  std::size_t counted = 0;
  std::size_t senders = 0;
  std::array<bool, 2> directions{};
  for (const KernelCall& record : calls) {
    const CollectiveCall& call = record.call;
    const bool receives = call.operation == CollectiveOperation::kReceive;
    Lane* lane = &lane_of(work, &record);
    auto same = std::ranges::find(kernel.arrivals, lane, &std::pair<Lane*, Arrival>::first);
    if (same == kernel.arrivals.end()) {
      counted = receives ? kernel.arrivals.size() : counted;
      senders += static_cast<std::size_t>(receives);
      Arrival& arrival = kernel.arrivals.emplace_back(lane, unknown).second;
      arrival.sequence = call.sequence.value_or(Arrival::kUnknown);
      arrival.bytes = call.bytes.value_or(Arrival::kUnknown);
      if (call.operation != CollectiveOperation::kUnknown) {
        arrival.operation = receives ? CollectiveOperation::kSend : call.operation;
      }
    } else {
      add_to(same->second.bytes, call.bytes.value_or(Arrival::kUnknown));
    }
    directions.at(receives ? 1 : 0) |= is_message(call.operation);
  }
  if (calls.empty()) {
    kernel.arrivals.emplace_back(&lane_of(work, nullptr), unknown);
  }
  kernel.arrivals[counted].second.counts = work.role.selected;
  kernel.arrivals[counted].second.gathers = senders > 1 && 2 * senders > kernel.arrivals.size();
  messages_ += directions[0] || directions[1] ? 1 : 0;
  one_way_messages_ +=
      directions[0] != directions[1] && kernel.arrivals.size() <= kNeighbours ? 1 : 0;
  if (open_.size() == kMaxOpenKernels) {
    close(open_.back());
    open_.pop_back();
  }
  open_.insert(std::ranges::lower_bound(open_, kernel.end, std::greater(), &Open::end),
               std::move(kernel));
}

void RankLog::share_out_host_time() {
  std::vector<std::pair<StackId, std::uint64_t>> stacks(host_.begin(), host_.end());
  std::ranges::sort(stacks, {}, [](const auto& one) { return std::pair(~one.second, one.first); });
  std::map<std::uint32_t, HostShare> by_line;
  for (const auto& [stack, ns] : stacks) {
    if (const auto line = lines_.find(stack); line != lines_.end()) {
      by_line.try_emplace(line->second, HostShare{line->second, stack}).first->second.ns +=
          static_cast<float>(ns);
    }
  }
  for (auto& [key, lane] : lanes_) {
    for (const auto& [line, part] : by_line) {
      lane.host.add(part);
    }
  }
  host_.clear();
}

void RankLog::close(const Open& kernel) {
  if (!host_.empty()) {
    share_out_host_time();
  }
  for (auto [lane, arrival] : kernel.arrivals) {
    Track& track = lane->track;
    arrival.exposed_ns = kernel.exposed_ns;
    if (lane->since == 0 || has_pause(lane->since, kernel.end)) {
      track.stretches.push_back({track.arrivals.size(), kernel.end});
    } else {
      arrival.window = {static_cast<float>(kernel.end - std::min(lane->since, kernel.end)),
                        static_cast<float>(totals_.compute_ns - lane->before.compute_ns),
                        static_cast<float>(totals_.host_ns - lane->before.host_ns),
                        static_cast<float>(totals_.threads - lane->before.threads), lane->host};
    }
    track.is_numbered = track.is_numbered && arrival.sequence != Arrival::kUnknown;
    track.arrivals.push(arrival);
    lane->since = kernel.end;
    lane->before = totals_;
    lane->host = {};
  }
}

void RankLog::finish() { advance(until_); }

// Each process numbers its streams differently, but makes them in the same order.
std::map<LaneKey, Track> RankLog::take_tracks() {
  std::map<LaneKey, Track> tracks;
  for (std::uint32_t streams = 0; auto& [own_key, lane] : std::exchange(lanes_, {})) {
    LaneKey key = own_key;
    key.from = key.kind == LaneKey::Kind::kStream && key.from != 0 ? ++streams : key.from;
    lane.track.arrivals.close();
    tracks.emplace(key, std::move(lane.track));
  }
  return tracks;
}

bool RankLog::is_stage() const { return share(one_way_messages_, messages_) >= kMinOneWayPct; }

}  // namespace utilyze::analysis
