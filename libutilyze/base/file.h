// An owned file descriptor, with reads and writes that survive signals and short counts.
#pragma once

#include <sys/stat.h>
#include <utilyze/status.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace utilyze {

/// "`what`: " followed by the text of errno, which is also the status's errno_code().
Status errno_status(const std::string& what);

Status write_all(int descriptor, std::string_view bytes);

/// "dir/trace.bin" and "2" give "dir/trace.2.bin".
std::string with_tag(const std::string& path, const std::string& tag);

/// Renames a file to the first free name that has a number as its tag.
Status move_aside(const std::string& path);

/// A pattern for mkstemp() in TMPDIR, or else in /tmp.
std::string temporary_name();

/// The permissions with which a new file beside `path` is open to no more users than `path` is.
mode_t permissions_like(const std::string& path);

class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(other.release()) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// Opens with O_CLOEXEC added to `flags`.
  static Result<File> open(const std::string& path, int flags, mode_t permissions = DEFFILEMODE);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  /// Up to `count` bytes; fewer at the end of the file or where it cannot be read.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t count) const;

  /// Network file systems may report a full disk only here.
  Status close();

 private:
  int descriptor_ = -1;
};

}  // namespace utilyze
