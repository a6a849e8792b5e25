// A place in the profiled program's source.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profile/merging.h"

namespace utilyze {

struct SourceLine {
  std::string file{};      ///< For compiled code without debug information, the binary.
  std::uint32_t line = 0;  ///< 0 if it is unknown, or if all of a function or a file is meant.
  std::string function{};

  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
  template <class Hash>  // NOLINTNEXTLINE(readability-identifier-naming): abseil looks for it.
  friend Hash AbslHashValue(Hash hash, const SourceLine& at) {
    return Hash::combine(std::move(hash), at.file, at.line, at.function);
  }
};

/// "transformers" for a file of that installed Python package. Empty for any other file.
std::string_view package_of(std::string_view path);
/// Where "site-packages/" or "dist-packages/" begins.
std::size_t packages_folder(std::string_view path);
/// Whether the function only passes a call on.
bool is_wrapper(std::string_view function);
/// For a frame that is not the user's: whether it is a model's or a trainer's, and not the
/// framework's own.
bool is_library_function(const SourceLine& at);

/// A line's part of some time, or of some bytes.
struct LineShare {
  SourceLine at{};
  std::uint64_t amount = 0;
  std::string callee{};  ///< The library's function in which the line spent most of it, if any.
  std::string layer{};   ///< The same for a layer's path.
};

inline void add_shares(std::vector<LineShare>& sums, const std::vector<LineShare>& more) {
  add_rows(sums, more, &LineShare::at,
           [](LineShare& sum, const LineShare& line) { add_to(sum.amount, line.amount); });
  keep_largest(sums, &LineShare::amount);
}

}  // namespace utilyze
