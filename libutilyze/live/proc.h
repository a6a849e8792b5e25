// What /proc tells of other processes. Any of them can end at any moment, and most files of another
// user's process cannot be read. So nothing here fails: the answer is then empty.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/worker.h"
#include "live/snapshot.h"
#include "settings/settings.h"

namespace utilyze::live {

/// The contents of /proc/`path`.
std::string read_proc(const std::string& path);

/// The entries of a folder, without "." and "..".
std::vector<std::string> names_in(const std::string& folder);

/// Where a symbolic link points.
std::string link_target(const std::string& path);

std::vector<std::uint32_t> all_pids();

/// Whether this process sees only a container's pids.
bool in_container();

/// The start time, which tells apart two processes that had the same pid. Empty once the process is
/// gone.
std::string start_time_of(std::uint32_t pid);

/// Also while its parent has yet to collect it.
bool has_exited(std::uint32_t pid);

/// 0 if there is none.
std::uint32_t parent_of(std::uint32_t pid);

std::vector<std::uint32_t> children_of(std::uint32_t pid);
bool descends_from(std::uint32_t pid, const std::vector<std::uint32_t>& ancestors);

std::optional<std::uint32_t> uid_of(std::uint32_t pid);
/// As it was when the process started.
Environment environment_of(std::uint32_t pid);
std::vector<std::string> threads_of(std::uint32_t pid);
std::string thread_name(std::uint32_t pid, const std::string& thread);
/// The id that a thread has in its own pid namespace.
std::uint32_t inner_id_of(std::uint32_t pid, const std::string& thread);

/// Who is behind a pid that the driver lists.
Identity identify(std::uint32_t pid);

/// What identify() would tell a user who has no rights over the process.
Identity public_part_of(std::uint32_t pid, Identity identity);

/// What libutilyze is doing in a process. Neither holds of one that stands by.
struct LibraryState {
  bool records = false;         ///< It writes a trace, if only in bursts.
  bool wants_counters = false;  ///< It holds them or waits for them, itself or through its sampler.
};

/// It goes by the names of threads, which unlike open files and libraries show to every user. It is
/// cheap enough to ask ten times a second about a process with hundreds of threads.
class LibraryWatch {
 public:
  explicit LibraryWatch(std::uint32_t pid) : pid_(pid) {}

  LibraryState look();

  [[nodiscard]] bool may_be_loaded() const { return may_be_loaded_; }

 private:
  struct Thread {
    Clock::time_point first_seen;
    bool is_settled = false;  // It is the program's own, so its name need not be read again.
  };

  std::uint32_t pid_;
  bool may_be_loaded_ = true;
  bool was_seen_ = false;
  std::map<std::string, Thread> threads_;
};

/// The tool in the process that has the counters or may take them at any time, such as "a
/// recording". Empty if there is none.
std::string counter_user_in(std::uint32_t pid);

/// The thread with which `top` and `serve` sample.
inline constexpr const char* kOwnSamplerThread = "utilyze-pm";

}  // namespace utilyze::live
