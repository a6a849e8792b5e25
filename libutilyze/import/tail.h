// Reads a file of a growing trace from its tail, since a week's trace has millions of chunks. The
// shapes and devices that the tail refers to may be defined anywhere before it, and are looked for
// only when a record needs them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/worker.h"
#include "trace/growing_file.h"

namespace utilyze::import {

/// The name of a kernel whose definition the search has not reached.
inline constexpr std::string_view kNameNotReadYet = "(name not read yet)";

/// Goes back from a trace's end, through as many segments as it takes, to the place after which lie
/// all records from `keep_from` on, and the last burst.
class TailSearch {
 public:
  /// The most that it goes back: millions of kernels, or over a day between bursts.
  static constexpr std::uint64_t kMaxBytes = 32U << 20U;

  explicit TailSearch(Time keep_from) : keep_from_(keep_from) {}

  /// The offset at which reading must begin. It is the file's position if the search is not done.
  std::uint64_t start_in(trace::GrowingFile& file);

  [[nodiscard]] bool done() const { return old_chunks_ >= kEnoughOldChunks || bytes_left_ == 0; }

 private:
  /// Each type of record lags by its own delay, so one old chunk does not end the recent ones.
  static constexpr int kEnoughOldChunks = 8;

  void pass(const trace::ChunkLocation& chunk);

  Time keep_from_;
  std::uint64_t bytes_left_ = kMaxBytes;
  int old_chunks_ = 0;
  bool has_burst_ = false;
};

class TailFile {
 public:
  /// A Segment record that owns its text.
  struct Part {
    std::string run;
    std::uint32_t index = 0;
  };

  /// Reads only the first few chunks. Empty unless it is a trace that this release can read.
  static std::optional<TailFile> open(const std::string& path, int flags = 0);

  /// Empty if the trace is not rotated, or too little of it is written to tell.
  [[nodiscard]] const std::optional<Part>& part() const { return part_; }
  [[nodiscard]] bool has_records() const { return has_records_; }
  [[nodiscard]] uid_t owner() const { return file_.info().st_uid; }
  [[nodiscard]] bool is_same_file(const TailFile& other) const {
    return file_.info().st_dev == other.file_.info().st_dev &&
           file_.info().st_ino == other.file_.info().st_ino;
  }

  /// Whether the writer had ended the file when it was opened, and whether next_chunk() has come to
  /// that end.
  [[nodiscard]] bool is_ended() const { return is_ended_; }
  [[nodiscard]] bool is_read() const { return file_.position.finished; }

  /// Looks at how long the file is now, and returns how many bytes are still to be read.
  std::uint64_t measure();

  /// Passes over what `search` does not need.
  void skip_to_tail(TailSearch& search);

  /// The next chunk that has times. Those without are taken in on the way.
  std::optional<trace::ChunkLocation> next_chunk();

  /// Definitions are looked for only until then, so that a long search holds up no reading.
  void search_until(Clock::time_point deadline) {
    deadline_ = deadline;
    bisection_failed_ = false;
  }

  /// Returns when the chunk's last record ends. Shapes live as long as this object.
  Time deliver(const trace::ChunkLocation& chunk, Visitor& out);

  /// Goes on through the part that was skipped. Returns whether it has all definitions now.
  bool define_all();
  /// The frames and threads that it has come across.
  void deliver_stacks(Visitor& out);

  [[nodiscard]] std::optional<Device> device(const std::string& uuid) const;

  /// The kinds of loss seen so far through which kernels or copies may be missing.
  [[nodiscard]] const std::set<std::string>& work_losses() const { return work_losses_; }

 private:
  /// The definition of a shape or of a device.
  struct Wanted {
    bool is_shape = true;
    std::uint64_t id = 0;
  };

  explicit TailFile(trace::GrowingFile file) : file_(std::move(file)) {}

  void read_head();
  void define(const trace::ChunkLocation& chunk);
  void note_damage_unless(bool is_whole);

  [[nodiscard]] bool has(Wanted wanted) const;
  void look_for(Wanted wanted);
  /// Takes in the definitions between two offsets until it has that one. Returns how far it came.
  std::uint64_t walk(Wanted wanted, std::uint64_t from, std::uint64_t to);
  std::uint64_t first_use_of(Wanted wanted);
  bool is_in_use_at(Wanted wanted, std::uint64_t offset);

  trace::GrowingFile file_;
  std::optional<Part> part_;
  bool has_records_ = false;
  bool is_ended_ = false;

  // The part that was skipped, and has not been searched for definitions.
  std::uint64_t skipped_from_ = trace::kFileHeaderSize;
  std::uint64_t skipped_to_ = 0;
  Clock::time_point deadline_;
  bool bisection_failed_ = false;

  std::map<std::string, Device> devices_;  // By UUID.
  std::set<std::string> device_names_;
  std::set<DeviceId> device_ids_;
  std::set<std::string> work_losses_;
  std::map<std::uint64_t, trace::ChunkLocation> stack_chunks_;  // By offset.
};

}  // namespace utilyze::import
