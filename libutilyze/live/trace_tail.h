// The newest records of a trace that another process is writing, across its segments. TraceReader
// delivers a file from its start, and a job may have been recording for weeks.
#pragma once

#include <utilyze/records.h>

#include <functional>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "import/tail.h"
#include "live/snapshot.h"

namespace utilyze::live {

/// How far back a tail goes, apart from the last burst.
inline constexpr Time kTailLength = 60 * kSecond;

class TraceTail {
 public:
  explicit TraceTail(std::uint32_t pid) : pid_(pid) {}

  /// Takes in what was appended, and forgets what is old. Fails until it has found a trace.
  Status refresh(Time now);

  [[nodiscard]] std::uint32_t pid() const { return pid_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  /// The record of the GPU with that UUID, once the process has used it. Its name is valid until
  /// the next refresh().
  [[nodiscard]] std::optional<Device> device(const std::string& uuid) const;

  /// Whether the newest kernels are those of a burst that has ended.
  [[nodiscard]] bool is_between_bursts() const { return burst_ && !resumed_; }

  [[nodiscard]] bool follows_burst_from_outside() const {
    return is_between_bursts() && is_outside_;
  }

  /// Gives the frames and threads for such a burst, unless the search for them has not ended.
  bool replay_stacks(Visitor& out);

  /// The last burst, or else the time up to the newest kernels for which all records are at hand.
  /// Empty if there is neither a burst nor a recent kernel.
  [[nodiscard]] const std::optional<Window>& newest() const { return newest_; }

  /// The end of `window` that holds about that many kernels at most.
  [[nodiscard]] Window shortened(Window window, std::uint64_t max_kernels) const;

  using ChunkFilter = std::function<bool(const trace::ChunkLocation&)>;

  [[nodiscard]] bool has_any(const ChunkFilter& wanted) const;

  /// When the newest of the wanted chunks ends; 0 if none is kept.
  Time end_of(const ChunkFilter& wanted);

  /// Delivers at least those records of the wanted chunks that reach into the window. Before each
  /// chunk, `advance` is told a time before which no record is still to come.
  void replay(const Window& window, const ChunkFilter& wanted, Visitor& out,
              const std::function<void(Time)>& advance = {});

  /// The kinds of loss seen so far through which kernels or copies may be missing.
  [[nodiscard]] std::set<std::string> work_losses() const;

 private:
  struct Chunk {
    import::TailFile* file = nullptr;
    trace::ChunkLocation location;
    Time written = 0;           // Roughly: the latest start of a chunk up to this one.
    std::optional<Time> end{};  // Known once it has been decoded.
  };

  void read_on(import::TailFile& file, Time now);
  Status move_to_next_file(Time now);
  void take_chunks(import::TailFile& file, Time now);
  void start_over();
  void forget(Time now);
  [[nodiscard]] Time recorded_from(Time after) const;
  std::optional<Window> find_newest(Time now);

  std::uint32_t pid_;
  std::string path_;
  std::list<import::TailFile>
      files_;                  // The oldest first. The last is kept even without a recent chunk.
  std::vector<Chunk> chunks_;  // In the order in which they were written.
  Time written_ = 0;
  Time grew_at_ = 0;
  std::optional<Window> burst_;
  bool resumed_ = false;     // Kernels have come since that burst.
  bool is_outside_ = false;  // It has none.
  bool has_usage_ = false;
  std::optional<Window> newest_;
};

}  // namespace utilyze::live
