// Finds the rank or GPU that a job's others wait for, from their totals alone. That is all there is
// if they have no collectives, or if those could not be matched.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "findings/rules.h"
#include "report/units.h"

namespace utilyze {
namespace {

/// Two GPUs of one model differ by less than this factor, so anything more is uneven work.
constexpr double kUneven = 1.1;

/// A trace that was cut off sooner than this would look like a rank with less to do.
constexpr double kLongEnoughPct = 97;

struct Peer {
  const ProcessRow* process;
  ProcessTime time;
};

using Part = std::uint64_t ProcessTime::*;

/// Without ranks or collectives, only the same number of launches at the same time says that GPUs
/// share a job: they may be repeats.
bool in_step(const std::vector<Peer>& peers) {
  const ProcessTime& first = peers.front().time;
  return std::ranges::all_of(peers, [&](const Peer& peer) {
    const ProcessTime& time = peer.time;
    return time.kernel_count == first.kernel_count && time.start < first.start + first.span_ns &&
           first.start < time.start + time.span_ns &&
           (&time == &first || time.device != first.device);
  });
}

/// A rank's child process, or the same rank of another run, is not a peer that it could wait for.
void keep_one_process_per_rank(std::vector<Peer>& peers) {
  std::map<std::optional<std::uint32_t>, Peer> busiest;
  for (const Peer& peer : peers) {
    Peer& kept = busiest.try_emplace(peer.process->rank, peer).first->second;
    kept = peer.time.busy_ns > kept.time.busy_ns ? peer : kept;
  }
  std::erase_if(peers, [&](const Peer& peer) {
    return peer.process->rank && busiest.at(peer.process->rank).process != peer.process;
  });
}

/// A rank that was recorded for longer than the others would seem to have more work.
ProcessTime scaled_to(double span_ns, ProcessTime time) {
  const double factor = share(span_ns, time.span_ns) / 100;
  for (const auto part : {&ProcessTime::span_ns, &ProcessTime::busy_ns, &ProcessTime::compute_ns,
                          &ProcessTime::communication_ns, &ProcessTime::exposed_communication_ns}) {
    time.*part = whole(factor * static_cast<double>(time.*part));
  }
  return time;
}

std::vector<Peer> peers_of(const Report& report) {
  Mean span;
  for (const ProcessRow& process : report.processes) {
    for (const ProcessTime& time : process.gpus) {
      span.add(static_cast<double>(time.span_ns), static_cast<double>(time.busy_ns));
    }
  }
  const auto as_compared = [&](const ProcessTime& time) {
    return report.recording.is_excerpt ? scaled_to(span.value().value_or(0), time) : time;
  };
  std::vector<Peer> all;
  std::vector<Peer> peers;
  std::uint64_t longest = 0;
  for (const ProcessRow& process : report.processes) {
    // A rank's stray context on another GPU takes no part.
    const auto main = std::ranges::max_element(process.gpus, {}, &ProcessTime::busy_ns);
    for (const ProcessTime& time : process.gpus) {
      if (time.communication_ns > 0 || (process.rank && time.compute_ns > 0 && &time == &*main)) {
        peers.push_back({&process, as_compared(time)});
      }
      all.push_back({&process, as_compared(time)});
      longest = std::max(longest, all.back().time.span_ns);
    }
  }
  std::erase_if(peers, [&](const Peer& peer) {
    return peer.process->is_incomplete && share(peer.time.span_ns, longest) < kLongEnoughPct;
  });
  keep_one_process_per_rank(peers);
  return peers.empty() && !all.empty() && in_step(all) ? all : peers;
}

double of(const Peer& peer, Part part) { return static_cast<double>(peer.time.*part); }

double median_of_others(const std::vector<Peer>& peers, const Peer& one, Part part) {
  std::vector<double> values;
  for (const Peer& other : peers) {
    if (&other != &one) {
      values.push_back(of(other, part));
    }
  }
  return median_of(values);
}

std::string label_of(const Peer& peer) {
  const ProcessRow& process = *peer.process;
  const std::string place =
      fmt::format("GPU {}{}{}", peer.time.device, process.host.empty() ? "" : " on ", process.host);
  return process.rank ? fmt::format("rank {} ({})", *process.rank, place) : place;
}

}  // namespace

bool has_peers(const Report& report) {
  return report.ranks.lateness.compared_ns > 0 || peers_of(report).size() > 1;
}

// A collective ends for all at once, so the last to arrive spends the least time in it.
std::optional<Finding> straggler_by_totals(const Report& report) {
  const std::vector<Peer> peers = peers_of(report);
  if (peers.size() < 2) {
    return std::nullopt;
  }
  const auto beyond_others = [&](const Peer& peer, Part part) {
    return of(peer, part) - median_of_others(peers, peer, part);
  };
  // Ranks that share a GPU take turns on it, which stretches their kernels.
  const auto is_uneven = [&](const Peer& peer) {
    const auto is_beside = [&](const Peer& other) { return other.time.device == peer.time.device; };
    return std::ranges::count_if(peers, is_beside) == 1 &&
           of(peer, &ProcessTime::compute_ns) >
               kUneven * median_of_others(peers, peer, &ProcessTime::compute_ns);
  };
  const Peer& busiest =
      *std::ranges::max_element(peers, {}, [](const Peer& peer) { return peer.time.compute_ns; });
  const Peer& latest = *std::ranges::min_element(
      peers, {}, [](const Peer& peer) { return peer.time.communication_ns; });
  const double excess = is_uneven(busiest) ? beyond_others(busiest, &ProcessTime::compute_ns) : 0;
  const double waiting =
      latest.time.communication_ns == 0
          ? 0
          : -std::max(beyond_others(latest, &ProcessTime::communication_ns),
                      beyond_others(latest, &ProcessTime::exposed_communication_ns));
  const Peer& slowest = waiting > excess ? latest : busiest;

  Finding finding{
      .message = "The others wait for " + label_of(slowest) + ".",
      .cost_ns = whole(std::max(waiting, excess)),
      .next_step = is_uneven(slowest)
                       ? "Balance the work between ranks. If it is equal already, compare "
                         "that GPU's clocks and kernels with another's."
                       : "Its GPU has no more work than theirs, so look at its host: data "
                         "loading, logging, or cores that it shares."};
  for (const auto& [verb, part] : {std::pair("computes", &ProcessTime::compute_ns),
                                   std::pair("communicates", &ProcessTime::communication_ns)}) {
    if (slowest.time.*part > 0) {
      finding.evidence.push_back(
          fmt::format("it {} for {}, the others for {}", verb, duration(slowest.time.*part),
                      duration(whole(median_of_others(peers, slowest, part)))));
    }
  }
  return finding;
}

}  // namespace utilyze
