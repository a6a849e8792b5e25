#include "live/proc.h"

#include <absl/strings/str_split.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/numbers.h"
#include "settings/process_info.h"

namespace utilyze::live {
namespace {

/// A thread starts under its creator's name, and has taken its own within this time.
constexpr std::chrono::seconds kNamingTime{2};

constexpr std::size_t kMaxCommand = 4096;

std::string read_of(std::uint32_t pid, const std::string& name) {
  return read_proc(fmt::format("{}/{}", pid, name));
}

std::vector<std::string> split(std::string_view text, char separator) {
  return absl::StrSplit(absl::string_view(text.data(), text.size()), separator);
}

std::string digits_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  text = at == std::string_view::npos ? "" : text.substr(at + label.size());
  return std::string(text.substr(0, text.find_first_not_of("0123456789")));
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

/// Whether libutilyze has a thread of that name only while it wants the counters.
bool is_counter_thread(std::string_view name) {
  return name == "utilyze-sample" || name == "utilyze-exact";
}

/// A field of /proc/`pid`/stat, counted from the end of the name, which may hold spaces.
std::string stat_field(std::uint32_t pid, std::size_t place) {
  const std::string text = read_of(pid, "stat");
  const std::vector<std::string> fields = split(text.substr(text.rfind(')') + 1), ' ');
  return fields.size() > place ? fields[place] : "";
}

std::string user_name(uid_t uid) {
  std::vector<char> buffer(1U << 16U);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

/// Older drivers give a container the host's pids, and such a number may be that of an unrelated
/// process in here.
bool may_be_cuda_process(std::uint32_t pid) {
  const std::string libraries = read_of(pid, "maps");
  return libraries.empty() ? !in_container() : libraries.find("/libcuda.so") != std::string::npos;
}

/// From Slurm 26.05, a job's cgroup is named by its SLUID:
/// ".../slurmstepd.scope/sEKNKTV3WPV500/step_0".
std::string sluid_in(std::string_view cgroups) {
  constexpr std::string_view kScope = "slurmstepd.scope/";
  const std::size_t at = cgroups.find(kScope);
  if (at == std::string_view::npos) {
    return {};
  }
  const std::vector<std::string> folders = split(cgroups.substr(at + kScope.size()), '/');
  const bool is_job = folders.size() > 1 && folders[0].starts_with('s') && folders[0] != "system" &&
                      folders[1].starts_with("step_");
  return is_job ? folders[0] : "";
}

/// The job by the process's cgroups, which unlike its environment anyone can read.
std::string slurm_job_of(std::uint32_t pid) {
  const std::string cgroups = read_of(pid, "cgroup");
  for (const std::string& line : split(cgroups, '\n')) {
    if (line.find("slurm") != std::string::npos) {
      if (std::string job = digits_after(line, "/job_"); !job.empty()) {
        return job;
      }
    }
  }
  std::string sluid = sluid_in(cgroups);
  if (sluid.empty()) {
    return {};
  }
  // Each step's daemon is in the job's cgroup too, and has the job id in its title.
  constexpr std::string_view kTitle = "slurmstepd: [";
  for (const std::uint32_t other : all_pids()) {
    if (sluid_in(read_of(other, "cgroup")) == sluid) {
      const std::string title = read_of(other, "cmdline");
      if (std::string job = digits_after(title, kTitle);
          title.starts_with(kTitle) && !job.empty()) {
        return job;
      }
    }
  }
  return sluid;
}

/// The kernel lists the option only where it is in force.
bool proc_hides_others() {
  return std::ranges::any_of(split(read_proc("self/mounts"), '\n'), [](std::string_view line) {
    return line.find(" /proc proc ") != std::string_view::npos &&
           line.find("hidepid=") != std::string_view::npos;
  });
}

}  // namespace

std::string read_proc(const std::string& path) {
  const Result<File> file = File::open("/proc/" + path, O_RDONLY);
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t count = 0;
       file.ok() && (count = read(file->descriptor(), block.data(), block.size())) > 0;) {
    text.append(block.data(), count);
  }
  return text;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  if (DIR* listing = opendir(folder.c_str())) {
    while (const dirent* entry = readdir(listing)) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") {
        names.emplace_back(name);
      }
    }
    closedir(listing);
  }
  return names;
}

std::string link_target(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::read_symlink(path, unknown);
}

std::vector<std::uint32_t> all_pids() {
  std::vector<std::uint32_t> pids;
  for (const std::string& name : names_in("/proc")) {
    if (const auto pid = parse_whole<std::uint32_t>(name)) {
      pids.push_back(*pid);
    }
  }
  return pids;
}

bool in_container() {
  // The kernel gives its first namespace this fixed number.
  static const bool inside = link_target("/proc/self/ns/pid") != "pid:[4026531836]";
  return inside;
}

std::string start_time_of(std::uint32_t pid) { return stat_field(pid, 20); }

bool has_exited(std::uint32_t pid) {
  const std::string state = stat_field(pid, 1);
  return state.empty() || state == "Z" || state == "X";
}

std::uint32_t parent_of(std::uint32_t pid) {
  return parse_whole<std::uint32_t>(stat_field(pid, 2)).value_or(0);
}

Environment environment_of(std::uint32_t pid) {
  Environment environment;
  for (const std::string& entry : split(read_of(pid, "environ"), '\0')) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos) {
      environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }
  return environment;
}

std::vector<std::string> threads_of(std::uint32_t pid) {
  return names_in(fmt::format("/proc/{}/task", pid));
}

std::string thread_name(std::uint32_t pid, const std::string& thread) {
  return first_line(read_of(pid, fmt::format("task/{}/comm", thread)));
}

std::uint32_t inner_id_of(std::uint32_t pid, const std::string& thread) {
  const std::string status = read_of(pid, fmt::format("task/{}/status", thread));
  const std::size_t at = status.find("\nNSpid:");
  const std::string ids = at == std::string::npos ? thread : first_line(status.substr(at + 1));
  return parse_whole<std::uint32_t>(ids.substr(ids.rfind('\t') + 1)).value_or(0);
}

std::vector<std::uint32_t> children_of(std::uint32_t pid) {
  std::vector<std::uint32_t> children;
  for (const std::string& thread : threads_of(pid)) {
    for (const std::string& word :
         split(read_of(pid, fmt::format("task/{}/children", thread)), ' ')) {
      if (const auto child = parse_whole<std::uint32_t>(word)) {
        children.push_back(*child);
      }
    }
  }
  return children;
}

bool descends_from(std::uint32_t pid, const std::vector<std::uint32_t>& ancestors) {
  for (; pid != 0; pid = parent_of(pid)) {
    if (std::ranges::count(ancestors, pid) != 0) {
      return true;
    }
  }
  return false;
}

std::optional<std::uint32_t> uid_of(std::uint32_t pid) {
  return parse_whole<std::uint32_t>(digits_after(read_of(pid, "status"), "\nUid:\t"));
}

Identity identify(std::uint32_t pid) {
  Identity identity;
  const std::optional<std::uint32_t> uid = uid_of(pid);
  if (!uid || !may_be_cuda_process(pid)) {
    identity.reason = "it is outside this container, or /proc hides it";
    return identity;
  }
  identity.uid = uid;
  identity.owner.user = user_name(*uid);
  const ProcessInfo launch = describe_process(environment_of(pid));
  identity.owner.job = launch.job.empty() ? slurm_job_of(pid) : launch.job;
  identity.array_element = launch.array_element;
  identity.owner.rank = launch.rank ? std::to_string(*launch.rank) : "";
  identity.program = first_line(read_of(pid, "comm"));
  identity.command = read_of(pid, "cmdline").substr(0, kMaxCommand);
  std::ranges::replace(identity.command, '\0', ' ');
  identity.command.erase(identity.command.find_last_not_of(' ') + 1);
  return identity;
}

Identity public_part_of(std::uint32_t pid, Identity identity) {
  if (!identity.uid) {
    return identity;
  }
  if (proc_hides_others()) {
    Identity hidden;
    hidden.reason = "/proc hides it from other users";
    return hidden;
  }
  identity.owner.job = slurm_job_of(pid);
  identity.owner.rank.clear();
  return identity;
}

LibraryState LibraryWatch::look() {
  LibraryState state;
  if (!may_be_loaded_) {
    return state;
  }
  const Clock::time_point now = Clock::now();
  std::map<std::string, Thread> before = std::exchange(threads_, {});
  for (const std::string& id : threads_of(pid_)) {
    Thread& thread = threads_[id] = before.try_emplace(id, Thread{now}).first->second;
    if (thread.is_settled) {
      continue;
    }
    const std::string name = thread_name(pid_, id);
    const bool is_ours = name.starts_with("utilyze-");
    thread.is_settled = !is_ours && now - thread.first_seen > kNamingTime;
    was_seen_ = was_seen_ || is_ours;
    state.records = state.records || name == "utilyze-disk";
    state.wants_counters = state.wants_counters || is_counter_thread(name);
  }
  // One look is enough: the library starts with CUDA, and so before the driver lists the process.
  may_be_loaded_ = was_seen_;
  return state;
}

std::string counter_user_in(std::uint32_t pid) {
  std::set<std::string> threads;
  for (const std::string& thread : threads_of(pid)) {
    threads.insert(thread_name(pid, thread));
  }
  if (std::ranges::any_of(threads, is_counter_thread)) {
    return "a recording";
  }
  if (threads.contains("utilyze-sampler")) {
    return "a recording's sampler";
  }
  if (threads.contains(kOwnSamplerThread)) {
    return "utilyze top or serve";
  }
  if (threads.contains("nv-hostengine") || threads.contains("dcgm-exporter")) {
    return "DCGM";
  }
  return environment_of(pid).contains("NV_COMPUTE_PROFILER_PERFWORKS_DIR") ? "Nsight Compute" : "";
}

}  // namespace utilyze::live
