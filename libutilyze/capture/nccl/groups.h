// Counts the calls on each of this process's NCCL communicators, and remembers the last ones.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace utilyze::capture {

/// A CollectiveCall that can be kept: its group is NCCL's hash of the communicator.
struct GroupCall {
  std::uint64_t hash = 0;
  CollectiveCall call;

  /// `name` holds the text that the result points to.
  [[nodiscard]] CollectiveCall named(std::string& name) const;
};

/// Thread-safe, with a lock that is innermost.
class Group {
 public:
  Group(std::uint64_t hash, std::uint32_t size, std::uint32_t rank)
      : empty_{hash, {.group_size = size, .group_rank = rank}} {}

  /// `bytes` are those of NCCL's count, which is one rank's part if the ranks gather or scatter.
  [[nodiscard]] GroupCall describe(CollectiveOperation operation,
                                   std::optional<std::uint64_t> bytes) const;

  // These give the call its sequence number.
  /// `number` is NCCL's own, which counts each operation apart.
  void count_collective(GroupCall& collective, std::uint64_t number);
  void count_message(GroupCall& message, std::uint32_t peer);

  /// The latest collectives and the latest message to and from each peer, after one call without an
  /// operation, which says that this rank is in the group.
  [[nodiscard]] std::vector<GroupCall> last_calls() const;

  std::atomic<bool> has_ended = false;

 private:
  /// A host runs about one step ahead of its GPU.
  static constexpr std::size_t kRemembered = 256;

  struct Remembered {
    std::uint64_t count = 0;  // With this one.
    std::optional<std::uint64_t> bytes;
    CollectiveOperation operation = CollectiveOperation::kUnknown;
  };

  const GroupCall empty_;
  mutable std::mutex mutex_;
  std::array<std::uint64_t, static_cast<std::size_t>(CollectiveOperation::kSend)> counts_{};
  std::uint64_t count_ = 0;
  std::array<Remembered, kRemembered> collectives_{};
  std::map<std::pair<std::uint32_t, CollectiveOperation>, Remembered> messages_;  // By peer.
};

/// There is one per process, and it is never destroyed. Thread-safe.
class Groups {
 public:
  static Groups& instance();

  /// It stays valid until it has ended.
  Group& add(std::uint64_t hash, std::uint32_t size, std::uint32_t rank);
  [[nodiscard]] std::vector<GroupCall> last_calls() const;
  /// Whether any group so far has had another rank.
  [[nodiscard]] bool has_peers() const { return has_peers_; }

  /// When a collective was last called or a group made, within a few milliseconds. 0 if never.
  [[nodiscard]] Time latest() const { return latest_.load(std::memory_order_relaxed); }
  void note_call();

 private:
  mutable std::mutex mutex_;
  std::deque<std::unique_ptr<Group>> groups_;
  std::atomic<Time> latest_ = 0;
  std::atomic<bool> has_peers_ = false;
};

}  // namespace utilyze::capture
