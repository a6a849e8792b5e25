#include "settings/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "base/output_place.h"
#include "base/private_descriptor.h"
#include "base/random_name.h"
#include "base/run_stamp.h"
#include "settings/shared_folder.h"

namespace utilyze {
namespace {

constexpr int kMaxRaces = 16;

std::string without_slashes(std::string text) {
  std::ranges::replace(text, '/', '_');
  return text;
}

/// Fails if the first `length` letters of `path` lead through another user's link in a shared
/// folder.
Status check_links(const std::string& path, std::size_t length = std::string::npos,
                   MissingFolders missing = MissingFolders::kFail) {
  const Status found = find_output_place(path.substr(0, length), missing).status();
  return found.ok() ? found : Status::error(path + ": " + found.message(), found.error_code());
}

flock whole_file(short type) {
  flock whole{};
  whole.l_type = type;
  whole.l_whence = SEEK_SET;
  return whole;
}

/// Opens what is there, unless that is a link that must not be followed.
Result<PrivateDescriptor> open_existing(const std::string& path, int flags, mode_t permissions) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) {
    return errno_status(path);
  }
  if (!S_ISREG(info.st_mode) && is_planted(path)) {
    return Status::error(path + " is another user's");
  }
  UTILYZE_TRY(check_links(path));
  return PrivateDescriptor::open(
      path, flags | O_NONBLOCK | O_NOCTTY | (S_ISLNK(info.st_mode) ? O_CREAT : O_NOFOLLOW),
      permissions);
}

Result<File> claim(const std::string& path, mode_t permissions) {
  if (is_link_to_run(path) && !is_planted(path)) {
    static_cast<void>(move_aside(path));  // Another newcomer may have been quicker.
  }
  for (int attempt = 0; attempt < kMaxRaces; ++attempt) {
    Result<PrivateDescriptor> file =
        PrivateDescriptor::open(path, O_RDWR | O_CREAT | O_EXCL, permissions);
    const bool created = file.ok();
    if (file.status().is(errno_code(EEXIST))) {
      file = open_existing(path, O_RDWR, permissions);
      if (file.status().is(errno_code(ENOENT))) {
        continue;
      }
    }
    UTILYZE_TRY(file.status());
    if (const Status locked = set_live(file->descriptor(), true); !locked.ok()) {
      // Where the file system has no locks, any file that we did not create may be live.
      return created && !locked.is(kInUse) ? Result(File(file->release()))
                                           : Status::error(path + " is in use");
    }
    const bool is_foreign = !created && is_planted(path);
    struct stat opened{};
    if (!is_name_of(path, file->descriptor()) || fstat(file->descriptor(), &opened) != 0) {
      continue;  // Another newcomer moved it aside between our open and our lock.
    }
    if (opened.st_size == 0 && S_ISREG(opened.st_mode) && !is_foreign) {
      return File(file->release());
    }
    UTILYZE_TRY(move_aside(path));
  }
  return Status::error(path + " keeps changing");
}

/// A device or a pipe is written as it is. A pipe with no reader is an error, not a wait.
Result<OutputFile> open_special(const std::string& path) {
  Result<PrivateDescriptor> file = open_existing(path, O_WRONLY, DEFFILEMODE);
  UTILYZE_TRY(file.status());
  fcntl(file->descriptor(), F_SETFL, 0);
  return OutputFile{File(file->release()), path};
}

}  // namespace

std::string expand_placeholders(std::string_view pattern, const ProcessInfo& process) {
  const std::string& element = process.array_element;
  std::string path;
  while (!pattern.empty()) {
    const std::string_view code = pattern.substr(0, 2);
    std::size_t used = 2;
    if (code == "%p") {
      path += std::to_string(process.pid);
    } else if (code == "%h") {
      path += without_slashes(process.host);
    } else if (code == "%r") {
      path += std::to_string(process.rank.value_or(0));
    } else if (code == "%j" || (code == "%A" && element.empty())) {
      path += process.job.empty() ? "none" : without_slashes(process.job);
    } else if (code == "%A") {
      path += element.substr(0, element.find('_'));
    } else if (code == "%a") {
      path += element.empty() ? "0" : element.substr(element.find('_') + 1);
    } else {
      path += pattern.front();
      used = code == "%%" ? 2 : 1;
    }
    pattern.remove_prefix(used);
  }
  return path;
}

bool is_link_to_run(const std::string& path) {
  std::error_code is_no_link;
  const std::string target = std::filesystem::read_symlink(path, is_no_link);
  const std::string stamp = stamp_in(target);
  return !stamp.empty() && target.ends_with(stamp + "/") && target.find('/') == target.size() - 1;
}

std::string as_pattern(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    pattern.append(letter == '%' ? 2 : 1, letter);
  }
  return pattern;
}

std::vector<std::string> output_names(std::string_view pattern, const ProcessInfo& process) {
  std::string path = expand_placeholders(pattern, process);
  const std::string rank = "rank" + std::to_string(process.rank.value_or(0));
  const std::string pid = "pid" + std::to_string(process.pid);
  const std::string host = without_slashes(process.host);
  if (struct stat info{};
      path.ends_with('/') || (stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) &&
                              !is_link_to_run(path) && check_links(path).ok())) {
    path += (path.ends_with('/') ? "trace." : "/trace.") + (process.rank ? rank + "." : "") + host +
            "." + pid + ".bin";
  }
  // Another user can foresee, and take, all names but the last.
  std::vector<std::string> names{path, with_tag(path, pid), with_tag(path, host + "." + pid),
                                 with_tag(path, pid + "-" + random_name())};
  if (process.rank) {
    names.insert(names.begin() + 1, with_tag(path, rank));
  }
  return names;
}

Result<OutputFile> open_output(std::string_view pattern, const ProcessInfo& process,
                               mode_t permissions) {
  const std::vector<std::string> names = output_names(pattern, process);
  const std::string& path = names.front();
  if (const std::size_t slash = path.rfind('/'); slash != std::string::npos) {
    UTILYZE_TRY(check_links(path, slash + 1, MissingFolders::kMake));
  }
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode) &&
                          !S_ISDIR(info.st_mode) && !is_planted(path)) {
    return open_special(path);
  }
  permissions &= permissions_like(path);
  Status first_failure;
  for (const std::string& name : names) {
    Result<File> file = claim(name, permissions);
    if (file.ok()) {
      return OutputFile{std::move(*file), name};
    }
    // A failure of the system says more than that a name was taken.
    if (first_failure.code() == 0 && (first_failure.ok() || file.status().code() != 0)) {
      first_failure = file.status();
    }
  }
  return first_failure;
}

// Locks of this kind work over NFS. They belong to the open file and not to the process, so they
// last when the host opens and closes the trace, and while the file is mapped.
Status set_live(int descriptor, bool is_live) {
  flock whole = whole_file(is_live ? F_WRLCK : F_UNLCK);
  if (fcntl(descriptor, F_OFD_SETLK, &whole) == 0 ||
      (errno == EINVAL && fcntl(descriptor, F_SETLK, &whole) == 0)) {
    return {};
  }
  return errno == EACCES || errno == EAGAIN ? Status::error("it is in use", kInUse)
                                            : errno_status("cannot lock it");
}

std::optional<bool> is_live(int descriptor) {
  flock whole = whole_file(F_RDLCK);
  return fcntl(descriptor, F_GETLK, &whole) == 0 ? std::optional(whole.l_type != F_UNLCK)
                                                 : std::nullopt;
}

bool is_name_of(const std::string& path, int descriptor) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

}  // namespace utilyze
