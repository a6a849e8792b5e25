// Puts the segments and the summaries of a run together, so that each segment counts once.
#include "import/runs/grouping.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace utilyze::import {
namespace {

/// Records are filed as they arrive, so two files of one job may only just miss each other.
constexpr Time kSlackNs = 2'000'000'000;

std::uint64_t segments_in(const SummaryFile* summary) {
  std::uint64_t count = 0;
  for (const auto& [run, indices] : summary->head.holdings) {
    count += indices.size();
  }
  return count;
}

/// Traces say more than a summary, and the parts of a job may be newer than their sum. So a summary
/// goes if other files hold all that it does, the largest first.
void drop_repeated_summaries(Contents& contents) {
  std::map<std::string, std::set<const IndexSet*>> holders;
  const auto enter = [&](const Holdings& holdings) {
    for (const auto& [run, indices] : holdings) {
      holders[run].insert(&indices);
    }
  };
  std::vector<SummaryFile*> largest_first;
  for (SummaryFile& summary : contents.summaries) {
    enter(summary.head.holdings);
    largest_first.push_back(&summary);
  }
  for (const TraceFile& trace : contents.traces) {
    // A file that is still being written has less than a summary of the same segment.
    if (!trace.cut_off) {
      enter(trace.holdings);
    }
  }
  std::ranges::stable_sort(largest_first, std::greater(), segments_in);
  const auto is_held_elsewhere = [&](const Holdings::value_type& own) {
    IndexSet others;
    for (const IndexSet* holder : holders[own.first]) {
      others.add(holder == &own.second ? IndexSet() : *holder);
    }
    return others.includes(own.second);
  };
  for (SummaryFile* summary : largest_first) {
    if (Holdings& holdings = summary->head.holdings;
        std::ranges::all_of(holdings, is_held_elsewhere)) {
      for (const auto& [run, indices] : holdings) {
        holders[run].erase(&indices);
      }
      holdings.clear();
    }
  }
  std::erase_if(contents.summaries,
                [](const SummaryFile& summary) { return summary.head.holdings.empty(); });
}

bool overlaps_any(const Holdings& all, const Holdings& more) {
  return std::ranges::any_of(more, [&](const auto& own) {
    const auto found = all.find(own.first);
    return found != all.end() && found->second.overlaps(own.second);
  });
}

Status held_twice(const std::string& path) {
  return Status::error(path +
                       ": a summary holds some of its segments, but not all, so they would count "
                       "twice; name only one of the two");
}

Status drop_summarised_traces(Contents& contents) {
  Holdings held;
  for (const SummaryFile& summary : contents.summaries) {
    if (overlaps_any(held, summary.head.holdings)) {
      return held_twice(summary.path);
    }
    add_holdings(held, summary.head.holdings);
  }
  std::erase_if(contents.traces,
                [&](const TraceFile& trace) { return includes(held, trace.holdings); });
  for (const TraceFile& trace : contents.traces) {
    if (overlaps_any(held, trace.holdings)) {
      return held_twice(trace.input.path);
    }
  }
  return {};
}

/// The fullest of any that repeat one another, in the order of their indices.
std::vector<TraceFile*> without_repeats(std::vector<TraceFile*> segments,
                                        std::vector<std::string>& warnings) {
  std::ranges::stable_sort(segments, std::greater(), [](const TraceFile* file) {
    return std::tuple(file->gpu_events, !file->cut_off, file->has_successor);
  });
  IndexSet taken;
  std::vector<TraceFile*> kept;
  for (TraceFile* file : segments) {
    if (taken.overlaps(file->segments())) {
      warnings.push_back(file->input.path + " repeats a segment of its run; it counts once");
    } else {
      taken.add(file->segments());
      kept.push_back(file);
    }
  }
  std::ranges::sort(kept, {}, [](const TraceFile* file) { return file->segments().first(); });
  return kept;
}

/// When a run's GPUs worked, and for which launch.
struct RunExtent {
  std::string job;
  std::string stamp;
  std::string run_id;
  std::set<std::string> families{};
  bool adds_up_restarts = false;
  Time start = std::numeric_limits<Time>::max();
  Time end = 0;

  void add(const Holdings& holdings, Time first, Time last) {
    for (const auto& [run, indices] : holdings) {
      if (run.find(' ') == std::string::npos) {
        families.insert(run.substr(0, kFamilyDigits));
      }
    }
    if (last != 0) {
      start = std::min(start, first);
      end = std::max(end, last);
    }
  }

  void add(const SummaryHead& head) {
    add(head.holdings, head.first_work, head.last_work);
    adds_up_restarts = adds_up_restarts || head.adds_up_restarts;
  }

  [[nodiscard]] bool admits(const SummaryFile& summary) const {
    const SummaryHead& head = summary.head;
    const bool may_be_restart =
        stamp != stamp_of(summary.path) ||
        (stamp.empty() && std::ranges::any_of(head.holdings, [this](const auto& held) {
           return families.contains(held.first.substr(0, kFamilyDigits));
         }));
    const Time later_start = std::max(start, head.first_work);
    const Time slack = may_be_restart ? 0 : std::min(later_start, kSlackNs);
    const bool is_another_run = !run_id.empty() && !head.run_id.empty() && run_id != head.run_id;
    return job == head.job && !is_another_run && !adds_up_restarts && !head.adds_up_restarts &&
           (end == 0 || head.last_work == 0 ? !may_be_restart
                                            : later_start - slack <= std::min(end, head.last_work));
  }
};

std::vector<RunExtent> extents_of(std::vector<Contents>& runs) {
  std::vector<RunExtent> extents;
  for (Contents& run : runs) {
    const TraceFile& first = run.traces.front();
    RunExtent& extent = extents.emplace_back(RunExtent{
        first.process().job, stamp_of(first.input.path), first.carries_id ? first.run_id : ""});
    for (TraceFile& trace : run.traces) {
      extent.add(trace.holdings, trace.summary().start, trace.summary().end);
    }
    for (const SummaryFile& summary : run.summaries) {
      extent.add(summary.head);
    }
  }
  return extents;
}

void sort_by_start(std::vector<Contents>& runs, const std::vector<RunExtent>& extents) {
  std::multimap<Time, Contents> by_start;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    by_start.emplace(extents[index].end == 0 ? 0 : extents[index].start, std::move(runs[index]));
  }
  runs.clear();
  for (auto& [start, run] : by_start) {
    runs.push_back(std::move(run));
  }
}

}  // namespace

Status join_segments(Contents& contents, std::vector<std::string>& warnings) {
  drop_repeated_summaries(contents);
  UTILYZE_TRY(drop_summarised_traces(contents));
  std::map<std::string, std::vector<TraceFile*>> by_run;
  for (TraceFile& file : contents.traces) {
    by_run[file.segment_run].push_back(&file);
  }
  std::vector<TraceFile> traces;
  for (TraceFile& file : contents.traces) {
    const std::vector<TraceFile*>& all = by_run[file.segment_run];
    if (file.segment_run.empty() || all.size() == 1) {
      traces.push_back(std::move(file));
    } else if (&file == all.front()) {
      const std::vector<TraceFile*> segments = without_repeats(all, warnings);
      Result<TraceFile> joined = join_files(segments, segments.back()->input.path);
      UTILYZE_TRY(joined.status());
      traces.push_back(std::move(*joined));
    }
  }
  contents.traces = std::move(traces);
  return {};
}

void add_summaries(std::vector<Contents>& runs, std::vector<SummaryFile> summaries) {
  std::map<std::string, std::size_t> run_of;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    for (const TraceFile& trace : runs[index].traces) {
      for (const auto& [run, indices] : trace.holdings) {
        run_of[run] = index;
      }
    }
  }
  const auto run_of_segments = [&](const SummaryFile& summary) -> std::optional<std::size_t> {
    for (const auto& [run, indices] : summary.head.holdings) {
      if (const auto found = run_of.find(run); found != run_of.end()) {
        return found->second;
      }
    }
    return std::nullopt;
  };
  std::vector<SummaryFile> others;
  for (SummaryFile& summary : summaries) {
    const std::optional<std::size_t> index = run_of_segments(summary);
    (index ? runs[*index].summaries : others).push_back(std::move(summary));
  }
  if (others.empty()) {
    return;  // Which spares reading the traces for their times.
  }

  std::vector<RunExtent> extents = extents_of(runs);
  std::ranges::stable_sort(others, {}, [](const SummaryFile& file) {
    return std::pair(file.head.last_work == 0, file.head.first_work);
  });
  for (SummaryFile& summary : others) {
    const auto admitting =
        std::ranges::find_if(extents, [&](const RunExtent& one) { return one.admits(summary); });
    const std::size_t index = run_of_segments(summary).value_or(admitting - extents.begin());
    if (index == runs.size()) {
      runs.emplace_back();
      extents.push_back({summary.head.job, stamp_of(summary.path), summary.head.run_id});
    }
    extents[index].add(summary.head);
    for (const auto& [run, indices] : summary.head.holdings) {
      run_of[run] = index;
    }
    runs[index].summaries.push_back(std::move(summary));
  }
  sort_by_start(runs, extents);
}

}  // namespace utilyze::import
