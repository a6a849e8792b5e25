#include "outside/targets.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "live/proc.h"
#include "settings/launchers.h"

namespace utilyze::outside {
namespace {

/// The driver starts this thread with a process's first context, and a fork does not inherit it.
bool has_context(std::uint32_t pid) {
  return std::ranges::any_of(live::threads_of(pid), [&](const std::string& thread) {
    return live::thread_name(pid, thread) == "cuda-EvtHandlr";
  });
}

/// In a container, an older driver lists the host's pids. A process that it does not list is then
/// taken to be on the GPUs that have processes which cannot be found here.
std::map<std::uint32_t, Target> gpu_processes(const std::vector<nvml::Gpu>& gpus) {
  std::map<std::uint32_t, Target> all;
  std::vector<nvml::Gpu> with_strangers;
  for (const nvml::Gpu& gpu : gpus) {
    const Result<nvml::Processes> listed = gpu.opening.ok() ? gpu.processes() : nvml::Processes();
    bool has_stranger = !listed.ok();
    for (const auto& [pid, bytes] : listed.ok() ? *listed : nvml::Processes()) {
      if (live::identify(pid).uid) {
        all.try_emplace(pid, Target{describe(pid)}).first->second.gpus.push_back(gpu);
      } else {
        has_stranger = true;
      }
    }
    if (has_stranger) {
      with_strangers.push_back(gpu);
    }
  }
  for (const std::uint32_t pid :
       with_strangers.empty() ? std::vector<std::uint32_t>() : live::all_pids()) {
    if (!all.contains(pid) && has_context(pid)) {
      all.emplace(pid, Target{describe(pid), with_strangers, gpus.size() == 1});
    }
  }
  return all;
}

bool are_peers(const ProcessInfo& one, const ProcessInfo& other) {
  return one.rank && other.rank && one.world_size > 1U && one.world_size == other.world_size &&
         one.rank != other.rank && one.job == other.job && one.run_id == other.run_id &&
         live::uid_of(one.pid) == live::uid_of(other.pid) &&
         (!one.run_id.empty() || live::parent_of(one.pid) == live::parent_of(other.pid));
}

bool is_in_reach(std::uint32_t pid) {
  const std::optional<std::uint32_t> uid = live::uid_of(pid);
  return uid && (uid == geteuid() || geteuid() == 0);
}

bool is_wanted(const Wanted& wanted, const ProcessInfo& info) {
  if (wanted.job.empty() && wanted.pids.empty()) {
    return live::uid_of(info.pid) == geteuid();
  }
  return is_in_reach(info.pid) &&
         (wanted.pids.empty() || live::descends_from(info.pid, wanted.pids)) &&
         (wanted.job.empty() ||
          is_in_job(wanted.job, info.job, wanted.is_current_job ? "" : info.array_element));
}

}  // namespace

ProcessInfo describe(std::uint32_t pid) {
  ProcessInfo info = describe_process(live::environment_of(pid));
  info.pid = pid;
  info.program = live::thread_name(pid, std::to_string(pid));
  info.job = info.job.empty() ? live::identify(pid).owner.job : info.job;
  return info;
}

std::vector<Target> find_targets(const Wanted& wanted, const std::vector<nvml::Gpu>& gpus) {
  std::map<std::uint32_t, Target> rest = gpu_processes(gpus);
  std::vector<Target> found;
  const auto take = [&](const auto& is_taken) {
    std::erase_if(rest, [&](const auto& entry) {
      const bool takes = is_taken(entry.second.info);
      if (takes) {
        found.push_back(entry.second);
      }
      return takes;
    });
  };
  take([&](const ProcessInfo& info) { return is_wanted(wanted, info); });
  take([&](const ProcessInfo& info) {
    return std::ranges::any_of(found, [&](const Target& one) { return are_peers(one.info, info); });
  });
  for (const std::uint32_t pid : wanted.job.empty() ? wanted.pids : std::vector<std::uint32_t>()) {
    const auto is_its = [pid](const Target& one) {
      return live::descends_from(one.info.pid, {pid});
    };
    if (is_in_reach(pid) && !live::has_exited(pid) && std::ranges::none_of(found, is_its)) {
      found.push_back({describe(pid)});
    }
  }
  std::ranges::sort(found, {},
                    [](const Target& one) { return std::pair(one.info.rank, one.info.pid); });
  return found;
}

}  // namespace utilyze::outside
