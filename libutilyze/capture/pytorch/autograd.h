// Ties PyTorch's backward kernels to the forward lines that caused them.
//
// Autograd numbers each node when the forward pass makes it, just before that operator launches its
// kernels. So a forward launch notes its stack under the latest number, and a backward launch looks
// up the number of the node that is running. This calls three functions that libtorch_cpu exports,
// and reads the first members of a node.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "capture/core/frame_table.h"

namespace utilyze::capture {

/// Thread-safe, but find_library() must not be called by two threads at once.
class Autograd {
 public:
  struct Node {
    StackId forward = 0;  ///< 0 if it is not known, as for a node that accumulates gradients.
    const std::type_info* type = nullptr;
  };

  static constexpr const char* kLibraryName = "libtorch_cpu";

  /// Does nothing once PyTorch has been found. It takes the loader's lock.
  void find_library();

  [[nodiscard]] bool is_absent() const { return state_ == State::kAbsent; }

  /// Whether PyTorch is loaded, but has other functions or another layout than those known.
  [[nodiscard]] bool is_refused() const { return state_ == State::kRefused; }

  /// At every launch. `noted` is the calling thread's own, and starts at 0.
  void note_forward(StackId stack, std::uint64_t& noted);

  /// The node that the calling thread is running backward.
  std::optional<Node> current_node();

  /// "MulBackward0".
  static std::string operator_name(const std::type_info& type);

 private:
  enum class State : std::uint8_t { kAbsent, kReady, kRefused };

  /// A function returns this in the same way as a c10::intrusive_ptr. It gives up no reference.
  struct KeepNode {
    void operator()(const std::uint64_t* /*node*/) const {}
  };
  using CountedPointer = std::unique_ptr<std::uint64_t, KeepNode>;

  template <class Layout>
  std::optional<Node> read_node(const void* node);

  std::atomic<State> state_ = State::kAbsent;
  std::uint64_t (*next_number_)() = nullptr;
  std::uint64_t (*thread_number_)() = nullptr;
  // One of these two gives the running node.
  std::shared_ptr<void> (*shared_node_)() = nullptr;
  CountedPointer (*counted_node_)() = nullptr;
  std::atomic<bool> layout_checked_ = false;
  /// A ring of the latest nodes. Each entry is a check word above a stack.
  std::vector<std::atomic<std::uint64_t>> forward_;
};

}  // namespace utilyze::capture
