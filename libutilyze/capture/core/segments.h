// Keeps a trace within UTILYZE_KEEP. The live file has the name that the user gave; finished ones
// are renamed, and the oldest are folded into a summary and deleted.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

#include "base/channel.h"
#include "settings/output_file.h"

namespace utilyze::capture {

class Segments {
 public:
  Segments(std::uint64_t keep, ProcessInfo process, const std::string& path);

  Status start();

  /// Gives the finished file its segment's name, and opens the next. For the disk's thread.
  Result<OutputFile> rotate(const OutputFile& finished);

  /// A fold that is under way goes on without the host.
  void finish() { folder_.stop(); }

  [[nodiscard]] const std::string& run() const { return run_; }
  [[nodiscard]] std::uint64_t segment_bytes() const;
  /// Whether a segment had to go without being folded.
  [[nodiscard]] bool has_dropped_one() const { return has_dropped_one_; }

 private:
  struct Finished {
    std::string path;
    ino_t inode = 0;
    std::uint64_t bytes = 0;
  };

  void make_room(const Signal& stop);
  [[nodiscard]] std::uint64_t finished_bytes();
  [[nodiscard]] bool is_folding(std::chrono::milliseconds patience) const;
  bool fold(const std::string& segment, const Signal& stop);

  std::uint64_t keep_;
  ProcessInfo process_;
  std::string path_;  // Absolute, as the host may change its folder.
  std::string run_;
  std::string summary_;
  std::uint32_t next_index_ = 0;
  Worker folder_;
  std::optional<PrivateSocket> last_fold_;  // It closes when that process ends.
  std::atomic<bool> has_dropped_one_ = false;

  std::mutex mutex_;  // Innermost.
  std::deque<Finished> finished_;
};

}  // namespace utilyze::capture
