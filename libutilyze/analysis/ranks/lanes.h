// Each rank's collectives, sorted into lanes. The ranks of one lane call the same ones, in one
// order.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/ranks/spool.h"
#include "profile/profile.h"

namespace utilyze::analysis {

struct LaneKey {
  enum class Kind : std::uint8_t {
    kCollectives,
    kAllToAll,
    kMessages,  ///< From one rank of the group to another.
    kStream,    ///< The kernels of one stream that no record describes.
  };

  Kind kind = Kind::kStream;
  std::uint32_t group = 0;  ///< The number of its name.
  std::uint32_t from = 0;   ///< Or the stream. Among all ranks, its place among a rank's streams.
  std::uint32_t to = 0;

  friend auto operator<=>(const LaneKey&, const LaneKey&) = default;
};

/// The part of a GPU's idle time that goes to one of the user's lines.
struct HostShare {
  std::uint32_t line = 0;  ///< A place in the Stacks, or kCollecting.
  StackId stack = 0;       ///< The one with the most of it.
  float ns = 0;
};

/// Garbage is collected at any line, so all collections count as one.
inline constexpr std::uint32_t kCollecting = UINT32_MAX;

/// The few largest.
struct HostShares : std::array<HostShare, 3> {
  void add(const HostShare& more);
};

/// What a rank did from the end of one of a lane's collectives to the end of the next.
struct Window {
  float ns = 0;  ///< 0 if it is the first, or holds a pause.
  float compute_ns = 0;
  float host_ns = 0;  ///< Its GPU was idle or only copied.
  float threads = 0;  ///< Of the kernels that it launched, which tells more work from slower work.
  HostShares host{};
};

/// One rank's part in one collective.
struct Arrival {
  static constexpr std::uint64_t kUnknown = UINT64_MAX;

  std::uint64_t sequence = kUnknown;
  std::uint64_t bytes = kUnknown;
  Time end = 0;
  std::uint64_t ns = 0;
  std::uint64_t exposed_ns = 0;  ///< The part in which none of its other kernels ran.
  Window window{};
  StackId stack = 0;
  CollectiveOperation operation = CollectiveOperation::kUnknown;  ///< Never kReceive.
  bool is_selected = true;
  /// Otherwise it serves only to split its peers' time: it is not selected, or its kernel counts in
  /// another lane.
  bool counts = true;
  bool gathers = false;  ///< Durations do not tell for which of its senders it waited.

  [[nodiscard]] Time start() const { return end - ns; }
};

/// A track's arrivals from `first` up to the next stretch, which no pause divides.
struct Stretch {
  std::size_t first = 0;
  Time end = 0;                         ///< Of its first.
  std::optional<std::int64_t> shift{};  ///< From an index to the lane's number, once it is aligned.
};

/// One rank's arrivals in one lane.
struct Track {
  Tape<Arrival> arrivals;
  std::vector<Stretch> stretches{};
  bool is_numbered = true;  ///< Each has a sequence number.
  std::optional<std::uint32_t> group_size{};
  std::uint32_t member = 0;
};

struct StepStart {
  Time time = 0;
  std::uint64_t number = 0;
};

/// One process on one GPU, if it communicates.
struct Member {
  ProcessRow* process = nullptr;
  DeviceId device = 0;
  Tape<StepStart> steps;
  bool shares_gpu = false;  ///< Ranks then take turns, which stretches their kernels and gaps.
  bool is_stage = false;    ///< It sends without receiving, or the reverse, as in a pipeline.
  Time steady_from = 0;
  Time steps_until = 0;
  Mean step_ns{};
  StackSums compute{};  ///< Its steady kernels' time, for the stacks with the most.
  std::uint32_t rank = 0;

  /// A loop with little of the work says nothing of the job's pace. The last step's time takes in
  /// all that follows the loop, even if it is marked as slow, so `max_ns` bounds it.
  void add_steps(const LoopRow& loop) {
    constexpr double kMinWorkPct = 50;
    for (const Step& step : loop.steps) {
      steps.push({step.start, step.number});
      const bool is_timed = step.state != StepState::kWarmUp && step.state != StepState::kPaused &&
                            step.state != StepState::kLast && step.ns <= loop.max_ns;
      step_ns.add(static_cast<double>(step.ns), is_timed && loop.work_pct >= kMinWorkPct ? 1 : 0);
      steps_until = step.start + std::min(step.ns, loop.max_ns);
    }
  }
};

}  // namespace utilyze::analysis
