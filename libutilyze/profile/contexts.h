// What a piece of work belongs to: the stack that launched it, its layer and its operator, and the
// ranges that were open.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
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

/// The modules of one class that have one place in a model.
struct Layer {
  std::uint32_t parent = 0;  ///< 0 for a whole model.
  std::string name{};        ///< Within its parent, as in "layers.*". Empty if it is unknown.
  std::string class_name{};

  friend bool operator==(const Layer&, const Layer&) = default;
  template <class Hash>  // NOLINTNEXTLINE(readability-identifier-naming): abseil looks for it.
  friend Hash AbslHashValue(Hash hash, const Layer& layer) {
    return Hash::combine(std::move(hash), layer.parent, layer.name, layer.class_name);
  }
};

/// The tree of layers, in which a layer's number is higher than its parent's. 0 is no layer.
class Layers {
 public:
  /// `instances` is 0 if it is unknown.
  std::uint32_t add(const Layer& layer, std::uint32_t instances);
  /// Takes in all of another profile's, and gives the new number of each.
  std::vector<std::uint32_t> add(const Layers& more);

  [[nodiscard]] bool contains(const Layer& layer) const { return layers_.contains(layer); }
  [[nodiscard]] const Layer& operator[](std::uint32_t number) const { return layers_[number]; }
  [[nodiscard]] std::size_t size() const { return instances_.size(); }
  [[nodiscard]] std::uint32_t instances(std::uint32_t number) const { return instances_[number]; }
  /// "model.layers.*.self_attn". It begins with the model's class only if there are several.
  [[nodiscard]] std::string path(std::uint32_t number) const;

 private:
  Interned<Layer> layers_;
  std::vector<std::uint32_t> instances_{0};
  std::set<std::uint32_t> models_;  // The outermost layers that have others within them.
};

/// The calls of one of a framework's operators that have the same inputs.
struct Operator {
  std::string name{};
  std::string inputs{};  ///< As trace/operators.h writes them. Empty if they are unknown.

  friend bool operator==(const Operator&, const Operator&) = default;
  template <class Hash>  // NOLINTNEXTLINE(readability-identifier-naming): abseil looks for it.
  friend Hash AbslHashValue(Hash hash, const Operator& call) {
    return Hash::combine(std::move(hash), call.name, call.inputs);
  }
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
    std::uint32_t layer = 0;
    /// The same for the innermost function of a library that runs below that line.
    std::uint32_t callee = 0;
  };

  StackId child(StackId parent, std::uint32_t place, bool is_users, std::uint32_t layer);
  StackId child(StackId parent, std::uint32_t place, bool is_users) {
    return child(parent, place, is_users, nodes_[parent].layer);
  }
  /// With one more frame, which enters the layer.
  StackId in_layer(StackId parent, std::uint32_t layer);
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
  Layers layers;

 private:
  std::vector<Node> nodes_{Node{}};
  absl::flat_hash_map<std::array<std::uint32_t, 3>, StackId> children_;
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
  std::uint32_t call = 0;    ///< The number of its Operator.
  bool begins_call = false;  ///< It is the first work of one call of that operator.

  friend bool operator==(const Context&, const Context&) = default;
  template <class Hash>  // NOLINTNEXTLINE(readability-identifier-naming): abseil looks for it.
  friend Hash AbslHashValue(Hash hash, const Context& context) {
    return Hash::combine(std::move(hash), context.stack, context.ranges, context.call,
                         context.begins_call);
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
  Interned<Operator> operators;
};

}  // namespace utilyze
