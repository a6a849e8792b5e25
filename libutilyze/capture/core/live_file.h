// The file that is being written. It stays locked, and can be written on, if the host closes our
// descriptor.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <string>

#include "base/pinned.h"
#include "base/private_descriptor.h"
#include "settings/output_file.h"

namespace utilyze::capture {

/// The host has closed our descriptor, and the file no longer has its name.
inline constexpr ErrorCode kFileLost = errno_code(EIDRM);

/// For one thread.
class LiveFile : Pinned {
 public:
  explicit LiveFile(OutputFile output);
  ~LiveFile() { unpin(); }

  /// Takes what it has written off `bytes`. Even with none, it makes sure of the descriptor.
  Status append(std::string& bytes);

  Status rename(const std::string& path);
  /// Marks it as finished. It stays open.
  void unlock();
  Status close();

  [[nodiscard]] int descriptor() const { return file_.descriptor(); }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_regular() const { return S_ISREG(opened_.st_mode); }
  [[nodiscard]] uid_t owner() const { return opened_.st_uid; }
  /// The name that we gave it. It is absolute, as the host may change its folder.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// False once someone else has moved or deleted it.
  [[nodiscard]] bool is_in_place() const { return is_name_of(path_, descriptor()); }
  /// The name that it has now. Empty if it has been deleted.
  [[nodiscard]] std::string find() const;

 private:
  Status reopen();
  void unpin();

  PrivateDescriptor file_;
  std::string path_;
  struct stat opened_{};
  std::uint64_t size_ = 0;
  void* pin_ = nullptr;
};

}  // namespace utilyze::capture
