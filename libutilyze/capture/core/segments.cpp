#include "capture/core/segments.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/random_name.h"
#include "capture/core/helper_process.h"

namespace utilyze::capture {
namespace {

constexpr std::uint64_t kSegmentsKept = 8;
constexpr std::size_t kIndexDigits = 6;
constexpr std::chrono::milliseconds kRoomCheckPeriod{100};

/// All zero for a file that is not there.
struct stat status_of(const std::string& path) {
  struct stat info{};
  stat(path.c_str(), &info);
  return info;
}

std::string as_pattern(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    pattern.append(letter == '%' ? 2 : 1, letter);
  }
  return pattern;
}

}  // namespace

Segments::Segments(std::uint64_t keep, ProcessInfo process, const std::string& path)
    : keep_(keep),
      process_(std::move(process)),
      path_(std::filesystem::absolute(path)),
      run_(random_name()),
      summary_(with_tag(path_, run_ + ".summary")) {}

Status Segments::start() {
  return folder_.start("utilyze-fold", [this](const Signal& stop) {
    while (!stop.wait(kRoomCheckPeriod)) {
      make_room(stop);
    }
  });
}

std::uint64_t Segments::segment_bytes() const { return keep_ / kSegmentsKept; }

Result<OutputFile> Segments::rotate(const OutputFile& finished) {
  std::string index = std::to_string(next_index_++);
  index.insert(0, kIndexDigits - std::min(index.size(), kIndexDigits), '0');
  const std::string name = with_tag(path_, run_ + "." + index);
  // If the user has moved the file away, it is theirs.
  if (struct stat opened{};
      fstat(finished.file.descriptor(), &opened) == 0 && status_of(path_).st_ino == opened.st_ino) {
    if (rename(path_.c_str(), name.c_str()) != 0) {
      return errno_status("cannot rename it to " + name);
    }
    const std::scoped_lock lock(mutex_);
    finished_.push_back({name, opened.st_ino, static_cast<std::uint64_t>(opened.st_size)});
  }
  Result<OutputFile> next = open_output(as_pattern(path_), process_);
  if (next.ok()) {
    path_ = next->path;
  }
  return next;
}

std::uint64_t Segments::finished_bytes() {
  const std::scoped_lock lock(mutex_);
  std::uint64_t sum = 0;
  for (const Finished& segment : finished_) {
    sum += segment.bytes;
  }
  return sum;
}

// There must be room for the live segment, and for one more that is finished during a fold.
void Segments::make_room(const Signal& stop) {
  for (std::uint64_t bytes = finished_bytes();
       bytes > 0 && bytes + 2 * segment_bytes() + status_of(summary_).st_size > keep_;
       bytes = finished_bytes()) {
    std::unique_lock lock(mutex_);
    const Finished oldest = finished_.front();
    lock.unlock();
    if (status_of(oldest.path).st_ino == oldest.inode) {
      const bool is_folded = fold(oldest.path, stop);
      if (!is_folded && stop.raised()) {
        return;
      }
      has_dropped_one_ = has_dropped_one_ || !is_folded;
      unlink(oldest.path.c_str());
    }
    lock.lock();
    finished_.pop_front();
  }
}

bool Segments::is_folding(std::chrono::milliseconds patience) const {
  pollfd end{last_fold_ ? last_fold_->descriptor() : -1, POLLIN, 0};
  return last_fold_ && poll(&end, 1, static_cast<int>(patience.count())) == 0;
}

// The command is not our child. Its end shows on a socket, and its success as a new file.
bool Segments::fold(const std::string& segment, const Signal& stop) {
  const ino_t before = status_of(summary_).st_ino;
  HelperCommand command{{find_helper("utilyze-report"), "summarise", segment},
                        helper_environment()};
  if (before != 0) {
    command.arguments.push_back(summary_);
  }
  command.arguments.insert(command.arguments.end(), {"-o", as_pattern(summary_)});
  std::array<int, 2> ends{};
  if (is_folding({}) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return false;
  }
  last_fold_.emplace(ends[0]);
  {
    const PrivateSocket theirs(ends[1]);
    command.descriptor = theirs.descriptor();
    command.is_urgent = false;
    command.is_awaited = adopts_orphans();
    if (!start_helper(command).ok()) {
      return false;
    }
  }
  // A fold that cannot keep up is given up, or the disk would fill.
  while (is_folding(kRoomCheckPeriod) && !stop.raised() && finished_bytes() < 2 * keep_) {
  }
  return status_of(summary_).st_ino != before;
}

}  // namespace utilyze::capture
