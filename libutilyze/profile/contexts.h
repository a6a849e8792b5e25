// What a piece of work belongs to: the stack that launched it, and the ranges that were open.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "profile/source_line.h"
#include "profile/timing.h"

namespace utilyze {

/// Numbers distinct values from 0, which is the empty one. References to them stay valid.
template <class Item>
class Interned {
 public:
  Interned() { number_of({}); }

  std::uint32_t number_of(const Item& item) {
    const auto [entry, is_new] = numbers_.try_emplace(item, items_.size());
    if (is_new) {
      items_.push_back(item);
    }
    return entry->second;
  }
  [[nodiscard]] bool contains(const Item& item) const { return numbers_.contains(item); }
  [[nodiscard]] const Item& operator[](std::uint32_t number) const { return items_[number]; }
  [[nodiscard]] const std::deque<Item>& all() const { return items_; }

 private:
  std::deque<Item> items_;
  absl::flat_hash_map<Item, std::uint32_t> numbers_;
};

/// A node of the tree of Stacks. 0 is no stack.
using StackId = std::uint32_t;
/// Nanoseconds or bytes.
using StackSums = absl::flat_hash_map<StackId, std::uint64_t>;

/// All stacks as one tree, in which a frame's number is higher than its parent's.
class Stacks {
 public:
  struct Node {
    StackId parent = 0;
    std::uint32_t place = 0;
    bool is_users = false;
    /// The place of the innermost frame that is the user's, this one included. 0 if there is none.
    std::uint32_t line = 0;
  };

  StackId child(StackId parent, std::uint32_t place, bool is_users);
  /// A stack of nothing but that line of the user's.
  StackId of_line(const SourceLine& at) { return child(0, places.number_of(at), true); }

  [[nodiscard]] const Node& node(StackId stack) const { return nodes_[stack]; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const SourceLine& frame(StackId stack) const { return places[nodes_[stack].place]; }
  /// Null if no frame is the user's.
  [[nodiscard]] const SourceLine* line_of(StackId stack) const {
    return nodes_[stack].line == 0 ? nullptr : &places[nodes_[stack].line];
  }

  Interned<SourceLine> places;

 private:
  std::vector<Node> nodes_{Node{}};
  absl::flat_hash_map<std::pair<StackId, std::uint32_t>, StackId> children_;
};

/// The numbers of the ranges that were open together, as one number. 0 is the empty set.
using RangeSet = std::uint32_t;

/// All NVTX ranges of one name.
struct NamedRange {
  std::string name{};
  std::string domain{};
  Timing host{};  ///< Of its instances, from when they opened until they closed.
  /// Its work is unknown unless this is set: it takes launch calls to tie work to a range.
  bool has_launches = false;
};

class Ranges {
 public:
  /// Empty if the name is new, and there are `most` already.
  std::optional<std::uint32_t> number_of(std::string_view name, std::string_view domain,
                                         std::size_t most = SIZE_MAX);

  std::vector<NamedRange> named;              ///< By number.
  Interned<std::vector<std::uint32_t>> sets;  ///< Each is ascending.

 private:
  absl::flat_hash_map<std::string, std::uint32_t> numbers_;
  std::string key_;
};

struct Context {
  StackId stack = 0;
  RangeSet ranges = 0;

  friend bool operator==(const Context&, const Context&) = default;
  template <class Hash>  // NOLINTNEXTLINE(readability-identifier-naming): abseil looks for it.
  friend Hash AbslHashValue(Hash hash, const Context& context) {
    return Hash::combine(std::move(hash), context.stack, context.ranges);
  }
};

/// 0 is the context of work of which nothing is known.
using ContextId = std::uint32_t;

struct Contexts : Interned<Context> {
  ContextId of_stack(StackId stack) { return number_of({.stack = stack}); }
  /// Takes in all of another profile's, and gives the new id of each.
  std::vector<ContextId> add(const Contexts& more);

  Stacks stacks;
  Ranges ranges;
};

}  // namespace utilyze
