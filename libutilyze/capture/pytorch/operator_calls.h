// Watches the operators that PyTorch calls, through the callbacks that its own profiler uses.
//
// Nothing here links to PyTorch. Tensors are read as plain memory, because its functions for that
// can throw, log or call into Python.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "trace/operators.h"

namespace utilyze::capture {

/// An operator that the calling thread is in.
struct OperatorCall {
  [[nodiscard]] std::string_view name() const { return {letters.data(), length}; }
  /// Empty if they did not fit.
  [[nodiscard]] OperatorInputs inputs() const;
  [[nodiscard]] std::uint64_t inputs_hash() const;

  const void* record = nullptr;
  std::uint32_t watch = 0;
  bool has_launched = false;
  std::size_t length = 0;
  std::array<char, 96> letters{};
  // Each input is a word for its kind, type and count, and then that many numbers.
  std::size_t used = 0;
  std::array<std::uint64_t, 96> words{};
};

/// Thread-safe, but find_library() must not be called by two threads at once. There is one per
/// process, and it is never destroyed.
class OperatorCalls {
 public:
  /// Does nothing once PyTorch has been found. It takes the loader's lock.
  void find_library(const char* name);
  [[nodiscard]] bool is_ready() const { return state_ == State::kReady; }
  /// Whether PyTorch is loaded, but has other functions or another layout than those known.
  [[nodiscard]] bool is_refused() const { return state_ == State::kRefused; }

  /// While it is off, PyTorch runs as if it had no callback. It turns itself off when many
  /// operators in a row launch nothing, as in a compiler or in a forked worker.
  void watch(bool on);
  /// As watch(false), but it leaves calling PyTorch to the next operator.
  void abandon() { is_watching_ = false; }
  [[nodiscard]] bool is_watching() const { return is_watching_; }

  /// For a launch. Null if the calling thread is in none that began since watching last did.
  [[nodiscard]] OperatorCall* innermost();
  /// The number of operators that the calling thread has reported since it last asked.
  static std::uint64_t take_count();

 private:
  enum class State : std::uint8_t { kAbsent, kReady, kRefused };
  struct Callback;

  void begin(const void* record);
  bool read_inputs(const void* record, OperatorCall& call);
  void read_tensor(std::uintptr_t tensor, OperatorCall& call) const;
  static void read_values(std::uintptr_t value, OperatorCall& call);
  bool find_tensor_layout(void* library);

  std::atomic<State> state_ = State::kAbsent;
  std::atomic<bool> is_watching_ = false;
  std::atomic<std::uint32_t> watches_ = 0;
  std::atomic<std::uint32_t> checks_left_ = 64;
  std::mutex switch_mutex_;  // Only ever tried, as a forked child may find it held.
  std::uint64_t handle_ = 0;
  std::uint64_t (*add_callback_)(Callback) = nullptr;
  void (*enable_callback_)(std::uint64_t) = nullptr;
  void (*disable_callback_)(std::uint64_t) = nullptr;
  const char* (*name_of_)(const void*) = nullptr;
  std::size_t (*input_count_of_)(const void*) = nullptr;
  std::uintptr_t undefined_tensor_ = 0;
  std::uintptr_t dense_tensor_type_ = 0;
  std::size_t sizes_offset_ = 0;
};

}  // namespace utilyze::capture
