// Writes the trace's bytes on a thread of its own, so that a slow disk holds up nothing else.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/worker.h"
#include "capture/core/segments.h"
#include "settings/output_file.h"
#include "trace/writer.h"

namespace utilyze::capture {

class DiskWriter {
 public:
  /// At 3 to 4 bytes a kernel, this rides out a stall of several million launches.
  static constexpr std::size_t kDefaultBacklog = 16U << 20U;

  DiskWriter(OutputFile output, std::optional<std::uint64_t> max_size,
             std::size_t max_backlog = kDefaultBacklog);

  /// With `segments`, the trace can be rotated.
  Status start(std::unique_ptr<Segments> segments = nullptr);

  [[nodiscard]] const Segments* segments() const { return segments_.get(); }
  [[nodiscard]] bool is_segment_full() const;
  /// What is offered from now on goes to a new file.
  void begin_segment();
  /// All that the segment has so far will be in the next one too.
  void note_preamble() { preamble_bytes_ = accepted_ - segment_start_; }

  /// A trace::ByteSink.
  std::optional<std::string_view> offer(const trace::EncodedBytes& chunk);

  /// Returns once what is queued now is in the file. False if that fails or takes too long.
  [[nodiscard]] bool catch_up() const;

  /// Writes what is queued and closes the file.
  Status finish();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t bytes() const { return accepted_; }
  [[nodiscard]] bool capped() const { return capped_; }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  void run();
  Status rotate();

  std::string path_;
  std::atomic<int> descriptor_;
  OutputFile output_;
  File previous_;  // Python may still be reading a block through its descriptor.
  std::unique_ptr<Segments> segments_;
  std::uint64_t segment_start_ = 0;  // These two are under the recorder's lock.
  std::uint64_t preamble_bytes_ = 0;
  std::optional<std::uint64_t> max_size_;
  std::size_t max_backlog_;
  std::atomic<std::uint64_t> accepted_ = 0;
  std::atomic<std::uint64_t> written_ = 0;
  std::atomic<bool> capped_ = false;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // Innermost: nothing is called while it is held.
  std::condition_variable changed_;
  std::deque<std::string> backlog_{1};  // One for each segment that is not yet written.
  bool finishing_ = false;
  Worker worker_;
};

}  // namespace utilyze::capture
