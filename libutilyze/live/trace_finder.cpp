#include "live/trace_finder.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <tuple>

#include "base/run_stamp.h"
#include "live/proc.h"

namespace utilyze::live {
namespace {

using import::TailFile;

/// Opening a pipe or a device could disturb the job, so only regular files are opened.
bool is_file_being_written(const std::string& link) {
  struct stat info{};
  return lstat(link.c_str(), &info) == 0 && (info.st_mode & S_IWUSR) != 0 &&
         stat(link.c_str(), &info) == 0 && S_ISREG(info.st_mode);
}

bool is_same_run(const TailFile& one, const TailFile& other) {
  return one.part() && other.part() && one.part()->run == other.part()->run;
}

bool may_follow(const TailFile& file, const TailFile& previous) {
  if (is_same_run(file, previous)) {
    return file.part()->index > previous.part()->index;
  }
  // A file that has only just been opened may yet turn out to be the next segment.
  return (file.part() || file.has_records()) && !file.is_same_file(previous) && !file.is_ended();
}

/// Of several files that a process has open, the one with the highest rank is followed.
auto rank_of(const TailFile& file, const TailFile* previous) {
  return std::tuple(previous != nullptr && is_same_run(file, *previous),
                    file.part() || file.has_records(), !file.is_ended(),
                    file.part() ? file.part()->index : 0);
}

/// A segment that has ended is renamed while it is still open.
std::string without_tag(std::string path, const TailFile& file) {
  if (const auto& part = file.part()) {
    const std::string tag = "." + segment_tag(part->run, part->index);
    if (const std::size_t at = path.rfind(tag); at != std::string::npos) {
      path.erase(at, tag.size());
    }
  }
  return path;
}

}  // namespace

Result<FoundTrace> find_trace(std::uint32_t pid, const TailFile* previous) {
  const std::string folder = fmt::format("/proc/{}/fd/", pid);
  const std::vector<std::string> descriptors = names_in(folder);
  std::optional<FoundTrace> best;
  for (const std::string& descriptor : descriptors) {
    const std::string link = folder + descriptor;
    std::optional<TailFile> file =
        is_file_being_written(link) ? TailFile::open(link) : std::nullopt;
    if (file && (previous == nullptr || may_follow(*file, *previous)) &&
        (!best || rank_of(*file, previous) > rank_of(best->file, previous))) {
      std::string path = without_tag(link_target(link), *file);
      best = FoundTrace{std::move(*file), std::move(path)};
    }
  }
  if (best) {
    return std::move(*best);
  }
  return Status::error(descriptors.empty() ? "its files are closed to this user"
                                           : "it has no trace open that this release can read");
}

std::optional<TailFile> find_segment_before(const TailFile& later, std::uint32_t pid,
                                            const std::string& path) {
  // The run's name is the job's own text, which must not lead root to another file.
  const auto& part = later.part();
  if (!part || part->index == 0 ||
      part->run.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return std::nullopt;
  }
  const std::string name =
      fmt::format("/proc/{}/root{}", pid, with_tag(path, segment_tag(part->run, part->index - 1)));
  if (struct stat info{}; lstat(name.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) {
    return std::nullopt;
  }
  std::optional<TailFile> file = TailFile::open(name, O_NOFOLLOW);
  if (file && file->owner() == later.owner() && file->is_ended() &&
      comes_right_after(later, *file)) {
    return file;
  }
  return std::nullopt;
}

bool comes_right_after(const TailFile& later, const TailFile& earlier) {
  return is_same_run(later, earlier) && later.part()->index == earlier.part()->index + 1;
}

}  // namespace utilyze::live
