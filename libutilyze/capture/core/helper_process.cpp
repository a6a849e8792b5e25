#include "capture/core/helper_process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <filesystem>

#include "base/file.h"

// The sanitizers take any clone() for a fork, and would then reset the state that this one shares.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl37-c,cert-dcl51-cpp)
extern "C" int __clone(int (*)(void*), void*, int, void*, ...);

namespace utilyze::capture {
namespace {

constexpr long kCloseRange = 436;  // The system call of Linux 5.9, which older headers lack.
constexpr int kLowPriority = 10;
constexpr std::size_t kGoBetweenStack = 256U << 10U;

/// Taken as the library loads: it may have been named by a relative path, and the host may move.
// NOLINTNEXTLINE(cert-err58-cpp,bugprone-throwing-static-initialization): errors go to a code.
const std::filesystem::path* const kOwnPath = [] {
  Dl_info info{};
  std::error_code unknown;
  dladdr(reinterpret_cast<void*>(&adopts_orphans), &info);
  return new std::filesystem::path(
      std::filesystem::canonical(info.dli_fname == nullptr ? "" : info.dli_fname, unknown));
}();

struct Spawn {
  const HelperCommand& command;
  std::vector<char*> arguments;
  std::vector<char*> variables;
  posix_spawnattr_t attributes{};
  int error = ECHILD;
};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t at = 0; at < strings.size(); ++at) {
    pointers[at] = strings[at].data();
  }
  return pointers;
}

/// Runs in the host's memory while the calling thread is suspended, so it must not allocate. It has
/// its own copy of the descriptors. Its end leaves the helper an orphan, unless that is awaited.
int go_between(void* argument) {
  Spawn& spawn = *static_cast<Spawn*>(argument);
  syscall(SYS_dup3, spawn.command.descriptor, STDIN_FILENO, 0);
  syscall(SYS_fcntl, STDIN_FILENO, F_SETFD, 0);
  if (rlimit limit{};
      syscall(kCloseRange, 1U, ~0U, 0) != 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    for (rlim_t descriptor = 1; descriptor < std::min<rlim_t>(limit.rlim_cur, 1U << 20U);
         ++descriptor) {
      syscall(SYS_close, descriptor);
    }
  }
  for (int output = STDOUT_FILENO; output <= STDERR_FILENO; ++output) {
    syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
  }
  if (!spawn.command.is_urgent) {
    setpriority(PRIO_PROCESS, 0, kLowPriority);
  }
  pid_t pid = 0;
  spawn.error = posix_spawn(&pid, spawn.arguments.front(), nullptr, &spawn.attributes,
                            spawn.arguments.data(), spawn.variables.data());
  if (spawn.error == 0 && spawn.command.is_awaited) {
    syscall(SYS_wait4, pid, nullptr, 0, nullptr);
  }
  return 0;
}

}  // namespace

Status start_helper(const HelperCommand& command) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment) {
    variables.push_back(std::string(name).append("=").append(value));
  }
  Spawn spawn{command, pointers_to(arguments), pointers_to(variables)};
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_init(&spawn.attributes);
  posix_spawnattr_setsigmask(&spawn.attributes, &none);
  posix_spawnattr_setflags(&spawn.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  std::vector<std::max_align_t> stack(kGoBetweenStack / sizeof(std::max_align_t));
  // A child that ends with no signal is invisible to the host's wait().
  if (const pid_t child =
          __clone(go_between, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &spawn);
      child < 0) {
    spawn.error = errno;
  } else {
    waitpid(child, nullptr, static_cast<int>(__WCLONE));
  }
  posix_spawnattr_destroy(&spawn.attributes);
  errno = spawn.error;
  return spawn.error == 0 ? Status() : errno_status("cannot start " + arguments.front());
}

bool adopts_orphans() {
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return getpid() == 1 || is_subreaper != 0;
}

const std::filesystem::path& own_path() { return *kOwnPath; }

std::string find_helper(const std::string& name) {
  for (const char* folder : {".", "../bin", "../../bin"}) {
    const std::filesystem::path path = (kOwnPath->parent_path() / folder / name).lexically_normal();
    if (path.is_absolute() && access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return {};
}

const Environment& helper_environment() {
  static const Environment* const kept = [] {
    auto* environment = new Environment(current_environment());
    for (const char* name : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH", "LD_PRELOAD"}) {
      environment->erase(name);
    }
    return environment;
  }();
  return *kept;
}

}  // namespace utilyze::capture
