// Finds the traces whose events another trace holds too.
#include "import/runs/grouping.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <set>
#include <tuple>

namespace utilyze::import {
namespace {

// Comparing events means reading both traces, so it is done only where the headers allow a copy.
using HeaderTest = bool (*)(const TraceFile& whole, const TraceFile& part);

bool may_be_copy(const TraceFile& whole, const TraceFile& part) {
  // An imported trace with more devices may be a merged one that kept its first rank's header.
  return whole.processes == part.processes &&
         (whole.recorded || whole.uuids.size() <= part.uuids.size());
}

bool may_be_merged_from(const TraceFile& whole, const TraceFile& part) {
  const ProcessInfo& wanted = part.process();
  if (part.gpu_events == 0) {
    return false;
  }
  if (whole.processes.size() > 1) {
    return std::ranges::any_of(whole.processes, [&](const ProcessInfo& process) {
      return (process.pid == wanted.pid && process.host == wanted.host) ||
             (process.rank && process.rank == wanted.rank);
    });
  }
  // Many scripts merge PyTorch traces by joining their events, which leaves no list of processes.
  return !whole.recorded &&
         (whole.uuids.size() > part.uuids.size() || (!whole.process().rank && wanted.rank));
}

using Files = std::vector<TraceFile*>;

Files parts_of(TraceFile& whole, const Files& files, const std::set<const TraceFile*>& removed,
               HeaderTest may_hold) {
  Files parts;
  std::vector<std::uint64_t> events;
  for (TraceFile* part : files) {
    if (part == &whole || part->gpu_events > whole.gpu_events || !may_hold(whole, *part) ||
        removed.contains(&whole) || removed.contains(part) ||
        (part->gpu_events == 0 && part->run_id != whole.run_id) ||
        part->summary().start < whole.summary().start ||
        part->summary().end > whole.summary().end) {
      continue;
    }
    if (events.empty()) {
      events = whole.fingerprints();
    }
    if (std::ranges::includes(events, part->fingerprints())) {
      parts.push_back(part);
    }
  }
  return parts;
}

}  // namespace

void remove_copies(std::vector<TraceFile>& files, std::vector<std::string>& warnings) {
  Files fullest_first;
  std::ranges::transform(files, std::back_inserter(fullest_first),
                         [](TraceFile& file) { return &file; });
  std::ranges::stable_sort(fullest_first, std::greater(), [](const TraceFile* file) {
    return std::tuple(file->gpu_events, !file->cut_off, file->samples);
  });
  std::set<const TraceFile*> removed;
  const auto remove_parts = [&](const TraceFile& whole, const Files& parts) {
    for (const TraceFile* part : parts) {
      removed.insert(part);
      warnings.push_back(fmt::format("{} repeats events of {}; they count once", part->input.path,
                                     whole.input.path));
    }
  };
  for (TraceFile* whole : fullest_first) {
    remove_parts(*whole, parts_of(*whole, fullest_first, removed, may_be_copy));
  }
  for (TraceFile* whole : fullest_first) {
    const Files parts = parts_of(*whole, fullest_first, removed, may_be_merged_from);
    std::uint64_t events = 0;
    for (const TraceFile* part : parts) {
      events += part->gpu_events;
    }
    // The parts say more about their processes, so they are kept if they are all there.
    if (parts.size() > 1 && events == whole->gpu_events) {
      removed.insert(whole);
      warnings.push_back(fmt::format("{} is merged from {} other traces; their events count once",
                                     whole->input.path, parts.size()));
    } else {
      remove_parts(*whole, parts);
    }
  }
  std::erase_if(files, [&](const TraceFile& file) { return removed.contains(&file); });
}

}  // namespace utilyze::import
