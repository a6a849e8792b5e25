// The chains of inlined calls that LLVM writes into PTX as comments:
//
//   .loc 2 170 27  // standard.py:170:27 @[ standard.py:191:40 @[ softmax.py:10:15 ] ]
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace utilyze::capture {

class PtxCalls {
 public:
  struct Place {
    std::string_view file{};  ///< Without its folder.
    std::uint32_t line = 0;

    friend bool operator==(const Place&, const Place&) = default;
  };

  explicit PtxCalls(std::string_view ptx);

  /// For a line of the PTX, from 1: its source line and then the calls, the innermost first. Empty
  /// if it was not inlined. The names live as long as this object.
  [[nodiscard]] std::vector<Place> at(std::uint32_t ptx_line) const;

  /// About how much memory it takes.
  [[nodiscard]] std::size_t bytes() const;

 private:
  std::vector<std::pair<std::uint32_t, std::string>> comments_;  // From each of these lines on.
};

}  // namespace utilyze::capture
