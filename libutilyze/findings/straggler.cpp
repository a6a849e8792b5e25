// Says which ranks the others wait for, and what those do meanwhile.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "findings/rules.h"
#include "report/rank_words.h"
#include "report/units.h"

namespace utilyze {
namespace {

/// With this much of all lateness, one rank is the one that is late.
constexpr double kOneRankPct = 75;
constexpr double kMinCausePct = 10;

/// All ranks that are late for one reason.
struct Cause {
  LateCause kind = LateCause::kHost;
  std::uint64_t ns = 0;
  std::vector<std::uint32_t> ranks{};
  std::vector<LineShare> lines{};
};

/// The largest first. A rank is named only if it has a fair part of a cause.
std::vector<Cause> causes_of(const Lateness& lateness) {
  std::map<LateCause, Cause> by_kind;
  std::map<LateCause, std::uint64_t> largest;
  for (const LateRank& late : lateness.ranks) {
    Cause& cause = by_kind.try_emplace(late.cause, Cause{late.cause}).first->second;
    add_to(cause.ns, late.ns);
    add_shares(cause.lines, late.lines);
    if (share(late.ns, largest.try_emplace(late.cause, late.ns).first->second) >= kMinCausePct) {
      cause.ranks.push_back(late.rank);
    }
  }
  std::vector<Cause> causes;
  for (auto& [kind, cause] : by_kind) {
    std::ranges::sort(cause.ranks);
    std::erase_if(cause.lines, [most = cause.lines.empty() ? 0 : cause.lines.front().amount](const LineShare& line) {
      return share(line.amount, most) < 2 * kMinCausePct;
    });
    causes.push_back(std::move(cause));
  }
  keep_largest(causes, &Cause::ns);
  return causes;
}

/// "rank 1 (GPU 0 on node7)".
std::string label_of(const Report& report, std::uint32_t rank) {
  std::string label = ranks_in_words(report, {rank});
  for (const ProcessRow& process : report.processes) {
    if (!report.ranks.are_gpus && process.rank == rank && !process.gpus.empty()) {
      return fmt::format("{} (GPU {}{}{})", label,
                         std::ranges::max_element(process.gpus, {}, &ProcessTime::busy_ns)->device,
                         process.host.empty() ? "" : " on ", process.host);
    }
  }
  return label;
}

std::string what_it_does(const Report& report, const Cause& cause) {
  const std::string where = cause.lines.empty() ? "" : report.lines.in_words(cause.lines.front());
  const std::string at = where.empty() ? "" : ", at " + where;
  switch (cause.kind) {
    case LateCause::kLoader:
      return "the GPU waits for its next batch" + at;
    case LateCause::kGarbageCollection:
      return "Python collects garbage" + std::string(where.empty() ? "" : ", most often at ") + where;
    case LateCause::kCheckpoint:
      return "a checkpoint is written" + at;
    case LateCause::kMoreWork:
      return "the GPU has more work than the others, such as a longer batch" + at;
    case LateCause::kSlowerKernels:
      return "kernels of the same sizes take longer than on the other GPUs";
    case LateCause::kHost:
      break;
  }
  return where.empty() ? "the GPU is idle for longer than the others" : "the GPU is idle while the host is in " + where;
}

std::string advice_for(const Cause& cause, bool is_one_rank) {
  switch (cause.kind) {
    case LateCause::kLoader:
      return "Load batches ahead of time (for a DataLoader, set num_workers), and see whether that rank's files or disk are slower.";
    case LateCause::kGarbageCollection:
      return "Make all ranks collect in the same step, and seldom: call gc.disable(), and gc.collect() on every rank each few hundred steps. gc.freeze() after set-up shortens each collection.";
    case LateCause::kCheckpoint:
      return "Save less often, or in the background (torch.distributed.checkpoint.async_save).";
    case LateCause::kMoreWork:
      return is_one_rank ? "Balance the work between ranks."
                         : "Balance the work between ranks: give all of them batches of about the same length in each step, by grouping or packing samples.";
    case LateCause::kSlowerKernels:
      return is_one_rank ? "Balance the work between ranks. If it is equal already, compare that GPU's clocks and power with another's, and try another GPU."
                         : "Balance the work between ranks: kernels can have more to do without a larger grid, as with longer sequences. If it is equal already, compare the GPUs' clocks.";
    case LateCause::kHost:
      break;
  }
  return cause.lines.empty()
             ? "Its GPU has no more work than theirs, so look at its host: data loading, logging, or cores that it shares."
             : "Do that work ahead of time, less often, or on another thread.";
}

void add_cause(const Report& report, const Cause& cause, double pct, Finding& finding) {
  finding.evidence.push_back(fmt::format("{}on {}, {}", pct < 95 ? fmt::format("{:.0f}% of it: ", pct) : "",
                                         ranks_in_words(report, cause.ranks), what_it_does(report, cause)));
  for (const LineShare& line : cause.lines) {
    if (finding.lines.empty()) {
      finding.layer = line.layer;
      finding.callee = line.callee;
    }
    if (finding.lines.size() < kMaxEvidence && std::ranges::count(finding.lines, line.at) == 0) {
      finding.lines.push_back(line.at);
    }
  }
}

/// Ranks cannot be compared at the edges of a burst, so that time is taken to be like the rest.
std::uint64_t cost_of(const Report& report) {
  const Lateness& lateness = report.ranks.lateness;
  const std::uint64_t span_ns = total_of(report.devices, &DeviceRow::steady_span_ns) / gpus_at_work(report);
  const double scale = report.recording.bursts > 1 ? share(span_ns, lateness.compared_ns) / 100 : 1;
  return whole(std::max(scale, 1.0) * static_cast<double>(lateness.saving_ns));
}

void add_where_others_wait(const Report& report, Finding& finding) {
  const CollectiveRow& row = *std::ranges::max_element(report.ranks.collectives, {}, &CollectiveRow::wait_ns);
  const std::size_t absent = row.group_size.value_or(0) - std::min<std::size_t>(row.members.size(), row.group_size.value_or(0));
  finding.evidence.push_back(fmt::format(
      "the others wait most in {}{}{}", row.operation == CollectiveOperation::kUnknown ? "collectives" : row.operation_name(),
      row.lines.empty() ? "" : ", at " + report.lines.in_words(row.lines.front().at),
      absent == 0 ? "" : fmt::format("; {} of that group without a trace may be later still", counted(absent, "rank"))));
}

}  // namespace

std::optional<Finding> straggler(const Report& report) {
  const Lateness& lateness = report.ranks.lateness;
  if (!report.ranks.are_matched() || lateness.compared_ns == 0) {
    return report.ranks.stages.empty() ? straggler_by_totals(report) : std::nullopt;
  }
  std::map<std::uint32_t, std::uint64_t> by_rank;
  for (const LateRank& late : lateness.ranks) {
    add_to(by_rank[late.rank], late.ns);
  }
  const std::uint64_t all_ns = total_of(lateness.ranks, &LateRank::ns);
  if (all_ns == 0) {
    return std::nullopt;
  }
  const auto [latest, latest_ns] = *std::ranges::max_element(by_rank, {}, [](const auto& one) { return one.second; });
  const bool is_one_rank = share(latest_ns, all_ns) >= kOneRankPct;
  const double step_ns = lateness.step_ns.value().value_or(0);
  const std::string by_how_much = step_ns > 0 ? fmt::format("by {} a step", duration(whole(lateness.in_a_step(lateness.ns))))
                                              : fmt::format("by {} in all", duration(lateness.ns));
  const std::vector<Cause> causes = causes_of(lateness);
  Finding finding{
      .message = is_one_rank
                     ? fmt::format("The others wait for {}, which is late {}.", label_of(report, latest), by_how_much)
                     : fmt::format("The others wait for one {} at a time, not always the same, which is late {}.",
                                   report.ranks.are_gpus ? "GPU" : "rank", by_how_much),
      .cost_ns = cost_of(report),
      .next_step = advice_for(causes.front(), is_one_rank)};
  for (const Cause& cause : causes) {
    if (const double pct = share(cause.ns, all_ns); pct >= kMinCausePct) {
      add_cause(report, cause, pct, finding);
    }
  }
  add_where_others_wait(report, finding);
  if (step_ns > 0) {
    finding.evidence.push_back(fmt::format(
        "{}, the mean step would take about {} instead of {}",
        lateness.saving_ns < lateness.ns / 10 * 9 ? "with the work spread evenly" : "without the lateness",
        duration(whole(step_ns - lateness.in_a_step(lateness.saving_ns))), duration(whole(step_ns))));
  }
  if (!lateness.steps.empty() && !is_one_rank) {
    finding.next_step += " --by step says who was late in each step.";
  }
  return finding;
}

}  // namespace utilyze
