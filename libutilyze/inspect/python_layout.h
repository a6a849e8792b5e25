// Where each release of CPython keeps what a stack walk needs, on 64-bit systems with a GIL.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace utilyze::inspect {

/// Every member but `minor`, `kFirstHiddenOwner` and the opcodes is an offset in bytes.
struct PythonLayout {
  // In every object, and in str and bytes.
  static constexpr std::size_t kType = 8;
  static constexpr std::size_t kLength = 16;
  static constexpr std::size_t kStringState = 32;
  static constexpr std::size_t kBytesData = 32;
  static constexpr std::size_t kBytecode = 48;  ///< In a code object, before 3.11.

  int minor = 0;

  // In _PyRuntime, and in an interpreter. From 3.13 on, _PyRuntime itself says where they are.
  std::size_t main_interpreter = 0;
  std::size_t newest_thread = 0;
  /// In an interpreter, the flag that is set during a collection. From 3.13 on, the place in
  /// _PyRuntime that has its offset within the collector's state.
  std::size_t collecting = 0;

  // In the thread state. In some releases it points to a C frame, which points to the frame.
  std::size_t top_frame = 0;
  std::optional<std::size_t> frame_in_c_frame{};

  // In a frame.
  std::size_t previous = 0;
  std::size_t code = 0;
  std::size_t position = 0;
  std::size_t globals = 0;
  std::size_t first_local = 0;
  std::optional<std::size_t> owner{};
  /// Frames whose owner is at least this are the interpreter's own, and have no source.
  static constexpr std::uint8_t kFirstHiddenOwner = 3;

  // In a code object.
  std::size_t first_line = 0;
  std::size_t file = 0;
  std::size_t name = 0;  ///< The qualified one, from 3.11.
  std::size_t line_table = 0;
  /// If it is set, a frame's position points into these. Otherwise it is an index.
  std::optional<std::size_t> instructions{};
  std::optional<std::size_t> version{};  ///< A number that no other code object has had.

  // In a str, where its characters begin.
  std::size_t ascii_data = 0;
  std::size_t wide_data = 0;

  /// What only the sampling of running threads needs.
  struct Threads {
    /// Before 3.12, the GIL within _PyRuntime. From then on, an interpreter's pointer to it.
    std::size_t gil = 0;
    std::size_t pthread = 0;     ///< In the thread state. From 3.11, the kernel's id comes next.
    std::size_t class_keys = 0;  ///< In a class, the keys that its instances share. From 3.11.
    /// The opcodes with which a frame returns, yields or raises. 0 fills the list.
    std::array<std::uint8_t, 6> leaving{};
  } threads{};
};

/// From the text of Py_GetVersion. Null for a release or a kind of build that is not known.
const PythonLayout* python_layout(std::string_view version);

}  // namespace utilyze::inspect
