// Numbers the frames of all the stacks that a process has shown.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash.h"

namespace utilyze::capture {

/// The id of a stack's innermost frame, or 0 for no stack.
using StackId = std::uint32_t;

inline Stack as_stack(StackId id) { return id == 0 ? Stack() : Stack(id); }

/// A frame without its place in a stack.
struct Location {
  FrameKind kind = FrameKind::kSource;
  std::string file{};
  std::uint32_t line = 0;
  std::string function{};
  std::uint64_t address = 0;
  std::string build_id{};
  std::string detail{};
  std::uint32_t count = 0;

  friend auto operator<=>(const Location&, const Location&) = default;
};

/// Thread-safe, with a lock that is innermost. A thread comes here only with a stack that is new to
/// it. The table's size is bounded, and once it is full, new stacks get no id.
class FrameTable {
 public:
  /// Lives as long as the table. The second member is its number.
  using Known = std::pair<const Location, std::uint32_t>;

  /// `key` is a hash that stands for the location, and is cheaper to get. `describe` gives an
  /// optional Location, and is called only if the key is new. Null if it fails.
  template <class Describe>
  const Known* location(std::uint64_t key, const Describe& describe) {
    if (const Known* known = find(key)) {
      return known;
    }
    std::optional<Location> described = describe();
    return described ? add(key, std::move(*described)) : nullptr;
  }

  /// Null if the table is full.
  const Known* location(Location location);

  /// The stack that is `parent` with one more frame inside.
  StackId push(StackId parent, const Known& location);

  /// Writes the frames that are new since the last call.
  void write(Visitor& out);

  [[nodiscard]] bool is_full() const;
  /// Any stack that is made later has a higher id.
  [[nodiscard]] StackId newest() const;

 private:
  struct NewFrame {
    StackId id = 0;
    StackId parent = 0;
    const Location* location = nullptr;
  };

  const Known* find(std::uint64_t key);
  const Known* add(std::uint64_t key, Location location);
  const Known* insert(Location location);

  mutable std::mutex mutex_;
  std::map<Location, std::uint32_t> locations_;
  std::unordered_map<std::uint64_t, const Known*> by_key_;
  std::unordered_map<std::uint64_t, StackId> frames_;  // By parent and location.
  std::vector<NewFrame> unwritten_;
  bool is_full_ = false;
};

}  // namespace utilyze::capture
