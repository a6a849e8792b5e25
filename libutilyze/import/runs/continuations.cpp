// Joins the files that one process wrote one after another, as a profiler's schedule does.
#include "import/runs/grouping.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace utilyze::import {
namespace {

/// Both files name the same host and pid. In a container, so do the files of two runs.
bool continues(TraceFile& earlier, TraceFile& later) {
  const std::optional<Time> gap = gap_between(earlier, later);
  const bool same_gpus = std::ranges::all_of(later.uuids, [&](const auto& device) {
    const auto found = earlier.uuids.find(device.first);
    return found == earlier.uuids.end() || found->second == device.second;
  });
  // A process numbers its CUDA calls upwards, so a new process shows in numbers that start again.
  const std::uint64_t correlation = later.summary().first_correlation;
  const bool counts_again = correlation != 0 && correlation <= earlier.summary().first_correlation;
  const bool restarted =
      later.recorded ? counts_again || correlation == 0 : counts_again && gap >= kMinRestartNs;
  return gap && same_gpus && !restarted;
}

/// `files` name the same processes. Each chain is in time order.
std::vector<std::vector<TraceFile*>> chains_of(std::vector<TraceFile*> files) {
  std::ranges::stable_sort(files, {}, [](TraceFile* file) { return file->summary().start; });
  std::vector<std::vector<TraceFile*>> chains;
  for (TraceFile* file : files) {
    if (chains.empty() || !continues(*chains.back().back(), *file)) {
      chains.emplace_back();
    }
    chains.back().push_back(file);
  }
  std::erase_if(chains, [](const auto& chain) { return chain.size() == 1; });
  return chains;
}

}  // namespace

Status join_continuations(std::vector<TraceFile>& files, Unranked unranked) {
  std::map<std::pair<std::string, std::vector<ProcessInfo>>, std::vector<TraceFile*>> by_process;
  for (TraceFile& file : files) {
    const ProcessInfo& process = file.process();
    if (file.gpu_events > 0 &&
        (process.rank || (process.pid != 0 && unranked == Unranked::kMayShareARun))) {
      by_process[{file.run_id, file.processes}].push_back(&file);
    }
  }
  std::erase_if(by_process, [](const auto& entry) { return entry.second.size() == 1; });
  std::set<const TraceFile*> absorbed;
  for (const auto& [process, candidates] : by_process) {
    for (const std::vector<TraceFile*>& chain : chains_of(candidates)) {
      Result<TraceFile> joined = join_files(chain, chain.front()->input.path);
      UTILYZE_TRY(joined.status());
      *chain.front() = std::move(*joined);
      absorbed.insert(chain.begin() + 1, chain.end());
    }
  }
  std::erase_if(files, [&](const TraceFile& file) { return absorbed.contains(&file); });
  return {};
}

}  // namespace utilyze::import
