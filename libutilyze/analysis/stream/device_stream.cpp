#include "analysis/stream/device_stream.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMinBatchForThread = 8192;
constexpr std::size_t kMaxOpenInterruptions = 256;
constexpr std::size_t kCellsInCache = 4096;
constexpr std::size_t kPrefetched = 32;

}  // namespace

void DeviceStream::advance(Time horizon) {
  if (filling_.events.size() + filling_.samples.size() + filling_.readings.size() >=
      kMinBatchForThread) {
    jobs_.wait(handed_.size() - 1);
    Batch& batch = handed_.at(batches_++ % handed_.size());
    std::swap(filling_, batch);
    jobs_.post([this, &batch, horizon] { pass_batch(batch, horizon); });
  }
}

void DeviceStream::finish() {
  jobs_.wait();
  pass_batch(filling_, std::numeric_limits<Time>::max());
  mixer.finish();
  ledger.finish();
  std::ranges::for_each(ranks_, &RankLog::finish);
  course_log.note(ledger.work_until(), totals_at(ledger.work_until()));
}

void DeviceStream::pass_batch(Batch& batch, Time horizon) {
  for (const auto& [subject, role] : std::exchange(batch.subjects, {})) {
    while (role.owner >= loop_finders.size()) {
      loop_finders.emplace_back(frames_, keep_all_steps_);
      rank_logs.emplace_back(spool_, lines_);
    }
    if (role.kind != WorkKind::kTransfer) {
      loop_finders[role.owner].add_shape(role, static_cast<std::uint32_t>(roles_.size()));
    }
    roles_.push_back(role);
    ledger.add_subject(role);
    mixer.add_subject(subject);
  }
  sites_.insert(sites_.end(), batch.sites.begin(), batch.sites.end());
  batch.sites.clear();
  frames_.insert(frames_.end(), batch.frames.begin(), batch.frames.end());
  batch.frames.clear();
  lines_.insert(batch.lines.begin(), batch.lines.end());
  batch.lines.clear();
  calls_.take_in(batch.calls);
  events_.take_in(batch.events);
  samples_.take_in(batch.samples);
  readings_.take_in(batch.readings);
  readings_.take_before(horizon, [this](const ClockReading& reading) {
    pass_samples(reading.start);
    clocks.add(reading, ledger.busy_ns());
    meter_.add(reading);
  });
  pass_samples(horizon);
  calls_.take_before(horizon, [](const KernelCall& /*without its kernel*/) {});
}

void DeviceStream::pass_samples(Time until) {
  samples_.take_before(until, [this](SampleValues& sample) {
    pass_events(sample.start);
    meter_.add(sample);
    mixer.add_sample(std::move(sample));
  });
  pass_events(until);
}

Totals DeviceStream::totals_at(Time now) const {
  Totals totals = meter_.until(now);
  ledger.read(totals, now);
  flops_.read(totals);
  return totals;
}

// The GPU runs behind the host, so a burst's last work can lie within the pause after it. The pause
// therefore takes effect in the gap in which it ends.
void DeviceStream::pass_interruptions(Time next_work) {
  const Time gap = next_work - std::min(ledger.work_until(), next_work);
  std::erase_if(interruptions_, [&](const Extent& pause) {
    if (next_work < pause.end && gap <= pause.ns() / 2) {
      return false;
    }
    ledger.add_pause(pause.start, pause.end);
    std::ranges::for_each(loop_finders, &LoopFinder::interrupt);
    return true;
  });
}

bool DeviceStream::is_of_rank(const WorkRole& role) {
  return role.kind == WorkKind::kCommunication ||
         (!ranks_.empty() && rank_logs[role.owner].communicates());
}

void DeviceStream::pass_to_rank(const Event& event, const WorkRole& role, LaunchSite site,
                                std::uint64_t idle_ns) {
  RankLog& log = rank_logs[role.owner];
  if (!log.communicates()) {
    ranks_.push_back(&log);
    ranks_.front()->shares_gpu = log.shares_gpu = ranks_.size() > 1;
  }
  std::span<const KernelCall> calls;
  if (role.kind == WorkKind::kCommunication) {
    calls_.take_before(event.start + 1,
                       [&](const KernelCall& call) { current_calls_.push_back(call); });
    std::erase_if(current_calls_,
                  [&](const KernelCall& call) { return call.start != event.start; });
    calls = std::ranges::stable_partition(current_calls_, [&](const KernelCall& call) {
      return call.stream != event.stream || call.trace != role.trace;
    });
  }
  site.trace = role.trace;
  log.add_work({role, event.start, event.end,
                event.replay != 0 ? std::uint16_t{0} : std::max<std::uint16_t>(event.stream, 1),
                site, idle_ns},
               calls);
  current_calls_.resize(current_calls_.size() - calls.size());
}

void DeviceStream::pass_to_ranks(const Event& event) {
  for (RankLog* log : ranks_) {
    if (event.kind == Kind::kHostSample || event.kind == Kind::kPeerSample) {
      log->add_sample({event.start, event.end, {event.subject, event.stream, event.compiles}});
    } else if (event.kind == Kind::kPause || event.kind == Kind::kInterruption ||
               event.kind == Kind::kMissingWork) {
      log->add_pause(event.start, event.end);
    }
  }
}

inline void DeviceStream::pass_work(const Event& event) {
  static constexpr Site kNoSite;
  const Site& site = event.is_site ? sites_[event.subject] : kNoSite;
  const std::uint32_t subject = event.is_site ? site.subject : event.subject;
  const WorkRole& role = roles_[subject];
  LaunchSite launch = site.launch;
  launch.compiles = launch.compiles || role.traits.tunes;
  InGraph in_graph = InGraph::kNo;
  if (event.replay != 0) {
    in_graph = std::exchange(replay_, event.replay) == event.replay ? InGraph::kLaterNode
                                                                    : InGraph::kFirstNode;
  }
  Time alone_ns = 0;
  if (site.has_sizes) {
    shortest_.resize(sites_.size(), kEndOfTime);
    alone_ns = shortest_[event.subject] =
        std::min(shortest_[event.subject], event.end - event.start);
  }
  mixer.add_work(event.start, event.end, subject, site.tensor, alone_ns);
  if (!interruptions_.empty()) {
    pass_interruptions(event.start);
  }
  const std::uint64_t earlier_idle_ns = ledger.idle_ns();
  ledger.add_gap_before(event.start, subject, event.continues, in_graph, launch);
  if (course_log.is_due(event.start)) {
    course_log.note(event.start, totals_at(event.start));
  }
  const bool starts_step = std::exchange(step_.kind, Kind::kWork) == Kind::kStep;
  if (role.selected || selects_steps_) {
    LoopFinder& finder = loop_finders[role.owner];
    if (starts_step) {
      finder.add_step_range(step_.subject, event.start, step_.end - step_.start,
                            totals_at(event.start));
    }
    finder.add_work(
        {role, event.start, event.end, site.role, site.frame,
         event.replay != 0 ? CallTree::kInGraph : event.stream, event.in_step, site.in_update},
        [&] { return totals_at(event.start); });
    if (in_graph == InGraph::kFirstNode) {
      finder.add_replay(site.graph);
    }
  }
  ledger.add_work(event.start, event.end, subject, launch.compiles);
  if (is_of_rank(role)) {
    pass_to_rank(event, role, launch, ledger.idle_ns() - earlier_idle_ns);
  }
  if (!launch.compiles) {
    compilations.add_work(event.start);
    flops_.add(event.is_site ? site.flops : SiteFlops{role.traits.is_product()},
               static_cast<double>(event.end - event.start));
  }
  if (role.kind == WorkKind::kTransfer) {
    return;
  }
  if (role.selected && !launch.compiles) {
    elementwise_runs.add(role.traits, role.name, subject, site.line, launch.stack,
                         event.end - event.start);
  }
  if (event.stream != 0) {
    early_starts.add(role.owner << 16U | event.stream, event.start, event.end, subject);
  }
}

// In a loop of its own, the processor waits for many of these at once.
void DeviceStream::prefetch_work() const {
  for (const Event& event : events_.ahead(kPrefetched)) {
    if (event.kind == Kind::kWork) {
      const std::uint32_t subject = event.is_site ? sites_[event.subject].subject : event.subject;
      mixer.prefetch(subject, event.end - event.start);
      if (const WorkRole& role = roles_[subject]; role.kind != WorkKind::kTransfer) {
        loop_finders[role.owner].prefetch(role.name);
      }
    }
  }
}

void DeviceStream::pass_events(Time until) {
  events_.take_before(until, [this](const Event& event) {
    if (mixer.cells().size() > kCellsInCache && ++passed_ % kPrefetched == 0) {
      prefetch_work();
    }
    if (event.kind != Kind::kWork) {
      pass_to_ranks(event);
    }
    switch (event.kind) {
      case Kind::kWork:
        pass_work(event);
        break;
      case Kind::kPause:
        mixer.add_pause(event.start, event.end);
        ledger.add_pause(event.start, event.end);
        break;
      case Kind::kInterruption:
        mixer.add_pause(event.start, event.end);
        if (interruptions_.size() < kMaxOpenInterruptions) {
          interruptions_.push_back({event.start, event.end});
        } else {
          interruptions_.back().add({event.start, event.end});
        }
        break;
      case Kind::kMissingWork:
        ledger.add_missing(event.start, event.end);
        break;
      case Kind::kStep:
        step_ = event;
        break;
      case Kind::kTimedLaunch:
        ledger.tracing.add({event.start, event.end, event.subject});
        break;
      case Kind::kOwnTracing:
        ledger.tracing.set_own();
        break;
      case Kind::kWindow:
        ledger.add_window(event.start, event.end);
        break;
      case Kind::kRange:
        ledger.add_range(event.start, event.end, event.subject);
        break;
      case Kind::kCompiling:
        compilations.add_sample(event.start, event.end, event.subject);
        break;
      case Kind::kLook:
        ledger.add_look(event.start, {event.subject, event.stream, event.compiles});
        break;
      case Kind::kPeerSample:
        break;
      case Kind::kHostSample:
      case Kind::kHostWait:
        ledger.add_host_sample({event.start,
                                event.end,
                                {event.subject, event.stream, event.compiles},
                                event.kind == Kind::kHostWait});
        break;
    }
  });
}

}  // namespace utilyze::analysis
