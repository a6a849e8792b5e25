#include "analysis/time/time_ledger.h"

#include <algorithm>
#include <span>

#include "base/arithmetic.h"
#include "trace/tracing_cost.h"

namespace utilyze::analysis {
namespace {

/// No launch takes this long, so the host was doing something else.
constexpr std::uint64_t kLongGapNs = 200'000;
/// Start-up is over within the first quarter of the launches.
constexpr std::uint64_t kStartupFraction = 4;

}  // namespace

inline void TimeLedger::IntervalUnion::add(Time start, Time end) {
  if (end > until) {
    total += end - std::max(start, until);
    until = end;
  }
}

inline void TimeLedger::BusyTime::add(Time start, Time end, WorkKind kind) {
  first = first == 0 ? start : first;
  any.add(start, end);
  if (kind != WorkKind::kTransfer) {
    ++launches;
    kernels.add(start, end);
    (kind == WorkKind::kCompute ? compute : communication).add(start, end);
  }
}

void TimeLedger::Spans::add(Time start, Time end) {
  if (!list.empty() && start <= list.back().second) {
    list.back().second = std::max(list.back().second, end);
  } else {
    list.emplace_back(start, end);
  }
}

template <class Action>
void TimeLedger::Spans::for_each_within(Time start, Time end, const Action& action) {
  for (; !list.empty() && list.front().first < end; list.pop_front()) {
    const Time from = std::max(list.front().first, start);
    if (const Time to = std::min(list.front().second, end); from < to) {
      action(from, to);
    }
    if (list.front().second > end) {
      break;
    }
  }
}

void TimeLedger::add_subject(const WorkRole& role) {
  subjects_.push_back({role});
  launched_names_.resize(std::max<std::size_t>(launched_names_.size(), role.name + 1));
  if (role.owner > 0 && owners_.empty()) {
    owners_.push_back(device_);
  }
  if (role.owner > 0 && role.owner >= owners_.size()) {
    owners_.resize(role.owner + 1);
  }
}

void TimeLedger::add_work(Time start, Time end, std::uint32_t subject) {
  Subject& next = subjects_[subject];
  work_until_ = std::max(work_until_, end);
  if (!next.launched) {
    note_first_launch(next, start);
  }
  if (next.role.selected) {
    device_.add(start, end, next.role.kind);
    if (!owners_.empty()) {
      owners_[next.role.owner].add(start, end, next.role.kind);
    }
  }
}

void TimeLedger::add_gap(Time end, std::uint32_t subject, bool continues, bool in_graph,
                         LaunchSite site) {
  Subject& next = subjects_[subject];
  std::uint64_t idle = 0;
  const auto add_part = [&](Time from, Time to) {
    std::uint64_t paused = 0;
    pauses_.for_each_within(from, to, [&](Time first, Time last) { paused += last - first; });
    paused_ns_ += paused;
    idle += to - from - paused;
  };
  if (windowed_ && !continues) {
    windows_.for_each_within(work_until_, end, add_part);
  } else if (next.role.selected) {
    add_part(work_until_, end);
  }
  const std::span<const Charge> charges = charges_.add_gap(work_until_, end, idle, site, in_graph);
  if (idle >= kLongGapNs) {
    gaps_.long_ns += idle;
    ++gaps_.long_count;
    // A gap recurs if the same work has followed three that were at least half as long.
    if (idle > 2 * next.longest_gaps.front()) {
      unusual_gaps_.long_ns += idle;
      ++unusual_gaps_.long_count;
    } else {
      longest_recurring_gap_ns_ = std::max(longest_recurring_gap_ns_, idle);
    }
    next.longest_gaps.front() = std::max(next.longest_gaps.front(), idle);
    std::ranges::sort(next.longest_gaps);
    long_gaps_.add(work_until_, {end,
                                 idle,
                                 next.launched ? std::optional(subject) : std::nullopt,
                                 std::nullopt,
                                 {charges.begin(), charges.end()}});
    first_launches_.back().longest_since_ns =
        std::max(first_launches_.back().longest_since_ns, idle);
  } else if (idle > 0) {
    gaps_.short_ns += idle;
    ++gaps_.short_count;
    const std::uint64_t late = kLeastRates.waiting_in(idle);
    const std::uint64_t tracing = kLeastRates.tracing_in(late, in_graph);
    gaps_.tracing_ns += tracing;
    gaps_.avoidable_short_ns += late - tracing;
    gaps_.short_in_graphs_ns += in_graph ? late : 0;
    for (const Charge& charge : late > tracing ? charges : std::span<const Charge>()) {
      short_by_stack_[charge.stack] += charge.ns;
    }
  }
}

void TimeLedger::note_first_launch(Subject& subject, Time start) {
  subject.launched = true;
  if (subject.role.kind != WorkKind::kTransfer && !launched_names_[subject.role.name]) {
    launched_names_[subject.role.name] = true;
    if (subject.role.selected) {
      first_launches_.push_back({device_.launches, device_.any.total, gaps_, unusual_gaps_, start});
    }
  }
}

std::size_t TimeLedger::last_of_startup() const {
  std::size_t last = first_launches_.size() - 1;
  while (first_launches_[last].launches * kStartupFraction > device_.launches) {
    --last;
  }
  return last;
}

void TimeLedger::read(Totals& totals, Time now) const {
  // Work that is still running has been counted to its end.
  const auto so_far = [now](const IntervalUnion& part) {
    return static_cast<double>(part.total -
                               std::min(part.until - std::min(now, part.until), part.total));
  };
  totals.busy = so_far(device_.any);
  totals.kernels = so_far(device_.kernels);
  totals.compute = so_far(device_.compute);
  totals.idle = static_cast<double>(gaps_.long_ns + gaps_.short_ns);
  totals.long_idle = static_cast<double>(gaps_.long_ns);
  totals.long_gaps = static_cast<double>(gaps_.long_count);
  totals.avoidable_short = static_cast<double>(gaps_.avoidable_short_ns);
  totals.paused = static_cast<double>(paused_ns_);
}

// Start-up keeps only unusual gaps, and only those that it has beyond the rate of the rest of the
// run.
Gaps TimeLedger::steady_gaps(std::size_t last) const {
  const FirstLaunch& startup = first_launches_[last];
  const double scale = static_cast<double>(busy_ns()) /
                       static_cast<double>(std::max<std::uint64_t>(busy_ns() - startup.busy_ns, 1));
  Gaps steady = gaps_;
  for (const auto part : {&Gaps::long_ns, &Gaps::long_count}) {
    const std::uint64_t all = gaps_.*part;
    const std::uint64_t at_the_later_rate =
        whole(static_cast<double>(all - startup.before.*part) * scale);
    steady.*part = std::clamp(at_the_later_rate, all - startup.unusual.*part, all);
  }
  for (const FirstLaunch& later : std::span(first_launches_).subspan(last)) {
    steady.longest_ns = std::max(steady.longest_ns, later.longest_since_ns);
  }
  steady.longest_ns = std::max(steady.longest_ns, longest_recurring_gap_ns_);
  return steady;
}

Time TimeLedger::report(DeviceRow& device, bool has_startup) const {
  const std::size_t last = has_startup ? last_of_startup() : 0;
  device.busy_ns = busy_ns();
  device.idle_ns = gaps_.long_ns + gaps_.short_ns;
  device.span_ns = device.busy_ns + device.idle_ns;
  device.paused_ns = paused_ns_;
  device.gaps = steady_gaps(last);
  device.time = {.copies_only_ns = device_.any.beyond(device_.kernels),
                 .communication_only_ns = device_.kernels.beyond(device_.compute),
                 .kernels_ns = device_.compute.total,
                 .sms_at_work_ns = std::nullopt,
                 .communication_ns = device_.communication.total,
                 .startup_idle_ns = gaps_.long_ns - device.gaps.long_ns};
  device.work_times.recorded = {device_.first, device_.first + device.span_ns + paused_ns_};
  return first_launches_[last].time;
}

ProcessTime TimeLedger::time_of(std::size_t owner, const DeviceRow& device) const {
  const BusyTime& own = owners_.empty() ? device_ : owners_[owner];
  return {device.id,
          std::min(own.any.until - own.first, device.span_ns),
          own.any.total,
          own.compute.total,
          own.communication.total,
          own.kernels.beyond(own.compute),
          own.launches,
          own.first};
}

}  // namespace utilyze::analysis
