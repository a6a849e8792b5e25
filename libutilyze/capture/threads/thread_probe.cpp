#include "capture/threads/thread_probe.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <string>

namespace utilyze::capture {

ThreadProbe::ThreadProbe(pid_t pid, std::uint32_t thread) {
  const std::string folder = "/proc/" + std::to_string(pid) + "/task/" + std::to_string(thread);
  for (const bool calls : {true, false}) {
    Result<PrivateDescriptor> file =
        PrivateDescriptor::open(folder + (calls ? "/syscall" : "/stat"), O_RDONLY);
    if (char first = 0; file.ok() && pread(file->descriptor(), &first, 1, 0) == 1) {
      file_ = std::move(*file);
      sees_calls_ = calls;
      return;
    }
  }
}

std::optional<ThreadProbe::Reading> ThreadProbe::read() const {
  const int descriptor = file_.descriptor();
  if (descriptor < 0) {
    return Reading{};
  }
  std::array<char, 256> buffer{};
  const ssize_t size = pread(descriptor, buffer.data(), buffer.size(), 0);
  if (size <= 0) {
    return std::nullopt;
  }
  const std::string_view text(buffer.data(), size);
  // "4711 (name) R ...", or else "running" or "202 0x7f12 ...", a call's number and arguments.
  if (sees_calls_ ? text.starts_with("running")
                  : text.substr(text.rfind(')') + 1).starts_with(" R")) {
    return Reading{ThreadState::kRunning};
  }
  Reading reading{ThreadState::kBlocked, 0, sees_calls_ ? std::hash<std::string_view>()(text) : 0};
  static const std::string kFutex = std::to_string(SYS_futex) + " 0x";
  if (sees_calls_ && text.starts_with(kFutex)) {
    const std::string_view address = text.substr(kFutex.size());
    std::from_chars(address.begin(), address.end(), reading.futex, 16);
  }
  return reading;
}

}  // namespace utilyze::capture
