#include "base/output.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <random>
#include <streambuf>
#include <system_error>
#include <utility>

#include "base/file.h"
#include "base/output_place.h"
#include "base/pinned.h"

namespace utilyze {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartialSuffix = ".partial";

bool is_standard_output(const std::string& path) { return path.empty() || path == "-"; }

/// Keeps the reason for the first failed write. A standard stream keeps only the fact, and errno
/// has usually changed by the time that anyone asks.
class DescriptorBuffer : public std::streambuf {
 public:
  explicit DescriptorBuffer(int descriptor) : descriptor_(descriptor), bytes_(1U << 16U, '\0') {
    setp(bytes_.data(), bytes_.data() + bytes_.size());
  }

  [[nodiscard]] const Status& status() const { return status_; }

 protected:
  int sync() override {
    if (status_.ok()) {
      status_ = write_all(descriptor_, {pbase(), pptr()});
    }
    setp(pbase(), epptr());
    return status_.ok() ? 0 : -1;
  }

  int_type overflow(int_type letter) override {
    if (sync() != 0) {
      return traits_type::eof();
    }
    return letter == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(letter));
  }

 private:
  int descriptor_;
  std::string bytes_;
  Status status_;
};

/// `cause` holds an errno.
Status cannot_write(const std::string& what, const Status& cause) {
  return cause.ok() ? cause
                    : Status::error("cannot write " + what + ": " +
                                        std::generic_category().message(cause.code()),
                                    cause.error_code());
}

Status write_to(int descriptor, const std::string& what,
                const std::function<void(std::ostream&)>& write) {
  DescriptorBuffer buffer(descriptor);
  std::ostream out(&buffer);
  write(out);
  out.flush();
  UTILYZE_TRY(cannot_write(what, buffer.status()));
  return out.good() ? Status() : Status::error("cannot write " + what);
}

Status write_and_close(File file, const std::string& path,
                       const std::function<void(std::ostream&)>& write) {
  UTILYZE_TRY(write_to(file.descriptor(), path, write));
  return cannot_write(path, file.close());
}

bool is_the_same_file(const File& file, const struct stat& expected) {
  struct stat info{};
  return fstat(file.descriptor(), &info) == 0 && info.st_dev == expected.st_dev &&
         info.st_ino == expected.st_ino && info.st_uid == expected.st_uid;
}

/// For a pipe, a device or a file that the caller has opened.
Status write_in_place(const OutputPlace& place, const struct stat& expected,
                      const std::string& path, const std::function<void(std::ostream&)>& write) {
  File file(openat(place.folder.descriptor(), place.name.c_str(),
                   O_WRONLY | O_NOCTTY | O_CLOEXEC | (place.is_open_file ? O_TRUNC : O_NOFOLLOW)));
  if (file.descriptor() < 0) {
    return errno_status("cannot write " + path);
  }
  if (!is_the_same_file(file, expected)) {
    return Status::error("cannot write " + path + ": it was replaced while it was being opened");
  }
  return write_and_close(std::move(file), path, write);
}

/// Whatever fails here leaves `file` closed to more users than `old` was, and never to fewer.
void copy_permissions(const std::string& old_path, const struct stat& old, const File& file) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t length = lgetxattr(old_path.c_str(), kAccessList, list.data(), list.size());
  fremovexattr(file.descriptor(), kAccessList);  // One that the folder has handed down.
  const bool has_same_group =
      fchown(file.descriptor(), static_cast<uid_t>(-1), old.st_gid) == 0 &&
      (length <= 0 || fsetxattr(file.descriptor(), kAccessList, list.data(), length, 0) == 0);
  fchmod(file.descriptor(), old.st_mode & (has_same_group ? ACCESSPERMS : S_IRWXU));
}

/// Removes a file at the end of its scope, and also if a signal ends the process before that.
class PartialFile : Pinned {
 public:
  explicit PartialFile(const OutputPlace& place) : place_(place), name_(name_for(place.name)) {
    current().store(this);
    for (const int signal : kEndingSignals) {
      replace_handler(signal, SIG_DFL, remove_and_end);
    }
  }
  ~PartialFile() {
    remove();
    for (const int signal : kEndingSignals) {
      replace_handler(signal, remove_and_end, SIG_DFL);
    }
  }

  /// Another user's file cannot open ours to more users than a new one would be.
  [[nodiscard]] Result<File> create(mode_t permissions) const {
    const std::optional<struct stat>& old = place_.existing;
    const bool is_ours = old && old->st_uid == geteuid();
    const mode_t for_others = is_ours ? 0 : (old ? old->st_mode : DEFFILEMODE) & permissions;
    File file(openat(folder(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                     S_IRUSR | S_IWUSR | for_others));
    if (file.descriptor() < 0) {
      return errno_status(name_);
    }
    if (old && is_ours) {
      copy_permissions(place_.path, *old, file);
    }
    return file;
  }

  [[nodiscard]] bool take_its_place() const {
    return renameat(folder(), name_.c_str(), folder(), place_.name.c_str()) == 0;
  }

 private:
  using Handler = void (*)(int);

  static constexpr std::array kEndingSignals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                             SIGPIPE, SIGXCPU, SIGXFSZ};

  /// Nobody can guess it, and so take it first.
  static std::string name_for(const std::string& whole) {
    std::random_device random;
    const std::string suffix =
        std::string(kPartialSuffix) +
        std::to_string(std::uniform_int_distribution<std::uint64_t>()(random));
    return whole.substr(0, NAME_MAX - suffix.size()) + suffix;
  }

  static std::atomic<const PartialFile*>& current() {
    static constinit std::atomic<const PartialFile*> file = nullptr;
    return file;
  }

  [[nodiscard]] int folder() const { return place_.folder.descriptor(); }
  void remove() const { unlinkat(folder(), name_.c_str(), 0); }

  static void remove_and_end(int signal) {
    current().load()->remove();
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }

  /// A signal that is ignored, as under nohup, stays so.
  static void replace_handler(int signal, Handler expected, Handler replacement) {
    if (struct sigaction action{};
        sigaction(signal, nullptr, &action) == 0 && action.sa_handler == expected) {
      static_cast<void>(std::signal(signal, replacement));
    }
  }

  const OutputPlace& place_;
  std::string name_;
};

}  // namespace

Status write_output(const std::string& path, const OutputRules& rules,
                    const std::function<void(std::ostream&)>& write) {
  if (is_standard_output(path)) {
    return write_to(STDOUT_FILENO, "to standard output", write);
  }
  std::error_code error;
  for (const std::string& input : rules.inputs) {
    if (fs::equivalent(input, path, error)) {
      return Status::error(path + " is an input; choose another output");
    }
  }
  // Through a symbolic link, it is the file behind it that is replaced.
  const Result<OutputPlace> place = find_output_place(path, rules.missing_folders);
  if (!place.ok()) {
    return Status::error("cannot write " + path + ": " + place.status().message(),
                         place.status().error_code());
  }
  const std::optional<struct stat>& old = place->existing;
  if (old && (place->is_open_file || !S_ISREG(old->st_mode))) {
    return write_in_place(*place, *old, path, write);
  }
  const PartialFile partial(*place);
  Result<File> file = partial.create(rules.permissions);
  UTILYZE_TRY(cannot_write(path, file.status()));
  UTILYZE_TRY(write_and_close(std::move(*file), path, write));
  if (old && rules.keep_existing && old->st_size != 0) {
    UTILYZE_TRY(move_aside(place->path));
  }
  const std::string failure = old && old->st_uid != geteuid()
                                  ? "cannot replace " + path + ", which is another user's"
                                  : "cannot write " + path;
  return partial.take_its_place() ? Status() : errno_status(failure);
}

bool is_partial_output(std::string_view path) {
  return path.substr(0, path.find_last_not_of("0123456789") + 1).ends_with(kPartialSuffix);
}

}  // namespace utilyze
