#include "import/runs/copies.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>
#include <utility>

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

class CopyFinder {
 public:
  CopyFinder(std::vector<TraceFile>& files, std::vector<std::string>& warnings)
      : warnings_(warnings) {
    for (TraceFile& file : files) {
      fullest_first_.push_back(&file);
    }
    std::ranges::stable_sort(fullest_first_, std::greater(), [](const TraceFile* file) {
      return std::tuple(file->gpu_events, !file->cut_off, file->samples);
    });
  }

  void find_copies() {
    for (TraceFile* whole : fullest_first_) {
      remove_parts(*whole, parts_of(*whole, may_be_copy));
    }
  }

  /// The parts say more about their processes, so they are kept if they are all there.
  void find_merged() {
    for (TraceFile* whole : fullest_first_) {
      const std::vector<TraceFile*> parts = parts_of(*whole, may_be_merged_from);
      std::uint64_t events = 0;
      for (const TraceFile* part : parts) {
        events += part->gpu_events;
      }
      if (parts.size() > 1 && events == whole->gpu_events) {
        removed_.insert(whole);
        warnings_.push_back(
            fmt::format("{} is merged from {} other traces; their events count once",
                        whole->input.path, parts.size()));
      } else {
        remove_parts(*whole, parts);
      }
    }
  }

  [[nodiscard]] bool is_removed(const TraceFile& file) const { return removed_.contains(&file); }

 private:
  std::vector<TraceFile*> parts_of(TraceFile& whole, HeaderTest may_hold) const {
    std::vector<TraceFile*> parts;
    std::vector<std::uint64_t> events;
    for (TraceFile* part : fullest_first_) {
      if (part == &whole || part->gpu_events > whole.gpu_events || !may_hold(whole, *part) ||
          is_removed(whole) || is_removed(*part) ||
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

  void remove_parts(const TraceFile& whole, const std::vector<TraceFile*>& parts) {
    for (const TraceFile* part : parts) {
      removed_.insert(part);
      warnings_.push_back(fmt::format("{} repeats events of {}; they count once", part->input.path,
                                      whole.input.path));
    }
  }

  std::vector<std::string>& warnings_;
  std::vector<TraceFile*> fullest_first_;
  std::set<const TraceFile*> removed_;
};

}  // namespace

void remove_copies(std::vector<TraceFile>& files, std::vector<std::string>& warnings) {
  CopyFinder finder(files, warnings);
  finder.find_copies();
  finder.find_merged();
  std::erase_if(files, [&](const TraceFile& file) { return finder.is_removed(file); });
}

}  // namespace utilyze::import
