// One file of a growing trace, read from its tail. The shapes and devices that the tail refers to
// may be defined anywhere before it, and are looked for only when a record needs them.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "base/worker.h"
#include "live/chunk_search.h"
#include "trace/shape_table.h"

namespace utilyze::live {

/// The name of a kernel whose definition the search has not reached.
inline constexpr std::string_view kNameNotReadYet = "(name not read yet)";

class TraceFile {
 public:
  /// A Segment record that owns its text.
  struct Part {
    std::string run;
    std::uint32_t index = 0;
  };

  /// Reads only the first few chunks. Empty unless it is a trace that this release can read.
  static std::optional<TraceFile> open(const std::string& path, int flags = 0);

  /// Empty if the trace is not rotated, or too little of it is written to tell.
  [[nodiscard]] const std::optional<Part>& part() const { return part_; }
  [[nodiscard]] bool has_records() const { return has_records_; }
  [[nodiscard]] uid_t owner() const { return info_.st_uid; }
  [[nodiscard]] bool is_same_file(const TraceFile& other) const {
    return info_.st_dev == other.info_.st_dev && info_.st_ino == other.info_.st_ino;
  }

  /// Whether the writer has ended the file, and whether next_chunk() has come to that end.
  [[nodiscard]] bool is_ended() const;
  [[nodiscard]] bool is_read() const { return is_read_; }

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

  [[nodiscard]] std::optional<Device> device(const std::string& uuid) const;

  /// The kinds of loss seen so far through which kernels or copies may be missing.
  [[nodiscard]] const std::set<std::string>& work_losses() const { return work_losses_; }

 private:
  struct KeptDevice {
    Device record;  // Without its strings.
    std::string name;
  };

  /// The definition of a shape or of a device.
  struct Wanted {
    bool is_shape = true;
    std::uint64_t id = 0;
  };

  TraceFile(File file, const struct stat& info) : file_(std::move(file)), info_(info) {}

  template <class Record, class FindShape, class Action>
  void decode(const trace::ChunkLocation& chunk, trace::ChunkUnpacker& unpacker,
              const FindShape& find_shape, const Action& action);
  template <class Record, class Action>
  void decode_definitions(const trace::ChunkLocation& chunk, const Action& action);
  template <class Record>
  Time deliver_as(const trace::ChunkLocation& chunk, Visitor& out);

  void read_head();
  void define(const trace::ChunkLocation& chunk);
  const Shape* shape_of(std::uint64_t id);

  [[nodiscard]] bool has(Wanted wanted) const;
  void look_for(Wanted wanted);
  /// Takes in the definitions between two offsets until it has that one. Returns how far it came.
  std::uint64_t walk(Wanted wanted, std::uint64_t from, std::uint64_t to);
  std::uint64_t first_use_of(Wanted wanted);
  bool is_in_use_at(Wanted wanted, std::uint64_t offset);

  File file_;
  struct stat info_;
  std::optional<Part> part_;
  bool has_records_ = false;

  std::uint64_t size_ = 0;
  std::uint64_t offset_ = trace::kFileHeaderSize;
  std::optional<std::uint64_t> next_sequence_ = 0;  // Unknown after a skip.
  bool is_read_ = false;

  // The part that was skipped, and has not been searched for definitions.
  std::uint64_t skipped_from_ = trace::kFileHeaderSize;
  std::uint64_t skipped_to_ = 0;
  Clock::time_point deadline_;
  bool bisection_failed_ = false;

  // A search happens in the middle of a chunk of records, so it needs a buffer of its own.
  trace::ChunkUnpacker record_unpacker_;
  trace::ChunkUnpacker definition_unpacker_;
  trace::ShapeTable shapes_;
  std::unordered_map<std::uint64_t, const Shape*> shapes_by_id_;
  std::map<std::string, KeptDevice> devices_;  // By UUID.
  std::set<DeviceId> device_ids_;
  std::set<std::string> work_losses_;
};

}  // namespace utilyze::live
