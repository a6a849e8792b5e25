// `summarise` on the library's behalf, which deletes the inputs afterwards.
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "settings/folding.h"
#include "settings/output_file.h"
#include "utilyze/reading/commands.h"

namespace utilyze::commands {
namespace {

/// Where the file system has no locks, only a run's own process folds its files.
Status lock_for_fold(const std::string& path, std::vector<File>& locks) {
  Result<File> file = File::open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  UTILYZE_TRY(file.status());
  if (set_live(file->descriptor(), true).is(kInUse) || !is_name_of(path, file->descriptor())) {
    return Status::error(path + " is in use", kInUse);
  }
  locks.push_back(std::move(*file));
  return {};
}

// A fold may outlive its host, and meet one for the host's next run. Both begin at the oldest file,
// so the locks let only one through, and no summary replaces one that holds more.
Status add_to_summary(Options options) {
  std::vector<File> locks;
  for (const std::string& input : options.inputs) {
    const Status locked = lock_for_fold(input, locks);
    UTILYZE_TRY(locked.is(errno_code(ENOENT)) ? Status::error(locked.message(), kInUse) : locked);
  }
  const std::string path = expand_placeholders(options.output, {});
  if (const Status locked = lock_for_fold(path, locks); !locked.is(errno_code(ENOENT))) {
    UTILYZE_TRY(locked);
    options.inputs.push_back(path);
  }
  UTILYZE_TRY(summarise(options));
  const Result<File> summary = File::open(path, O_RDONLY);
  UTILYZE_TRY(summary.status());
  return fsync(summary->descriptor()) == 0 || errno == EINVAL ? Status() : errno_status(path);
}

}  // namespace

Status fold(const Options& options) {
  Status status = add_to_summary(options);
  std::string_view answer = status.message();
  if (status.ok() || status.is(kInUse)) {
    answer = status.ok() ? folding::kDone : folding::kBusy;
  }
  send(STDIN_FILENO, answer.data(), answer.size(), MSG_NOSIGNAL);
  return status;
}

}  // namespace utilyze::commands
