#include "capture/stalls/ptx_calls.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/numbers.h"

namespace utilyze::capture {
namespace {

constexpr std::string_view kCalledFrom = " @[ ";
constexpr std::size_t kMaxCommentBytes = 4096;

/// Removes what comes before `separator` from `text`, and the separator.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + separator.size(), text.size()));
  return part;
}

std::optional<std::uint32_t> take_last_number(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  const auto number = colon == std::string_view::npos
                          ? std::nullopt
                          : parse_whole<std::uint32_t>(text.substr(colon + 1));
  text = number ? text.substr(0, colon) : text;
  return number;
}

}  // namespace

PtxCalls::PtxCalls(std::string_view ptx) {
  for (std::uint32_t number = 1; !ptx.empty(); ++number) {
    std::string_view line = take_until(ptx, "\n");
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!line.starts_with(".loc\t") && !line.starts_with(".loc ")) {
      continue;
    }
    take_until(line, "// ");
    if (line.size() > kMaxCommentBytes || line.find(kCalledFrom) == std::string_view::npos) {
      line = {};
    }
    if (comments_.empty() || comments_.back().second != line) {
      comments_.emplace_back(number, line);
    }
  }
}

std::vector<PtxCalls::Place> PtxCalls::at(std::uint32_t ptx_line) const {
  const auto next = std::ranges::upper_bound(comments_, ptx_line, {},
                                             [](const auto& comment) { return comment.first; });
  if (next == comments_.begin()) {
    return {};
  }
  std::string_view rest = std::prev(next)->second;
  rest = rest.substr(0, rest.find_last_not_of(" ]\r") + 1);
  std::vector<Place> places;
  while (!rest.empty()) {
    std::string_view text = take_until(rest, kCalledFrom);
    const std::optional<std::uint32_t> last = take_last_number(text);
    if (!last) {
      return {};
    }
    const std::uint32_t line = take_last_number(text).value_or(*last);  // Column 0 is left out.
    places.push_back({text.substr(text.rfind('/') + 1), line});
  }
  return places;
}

std::size_t PtxCalls::bytes() const {
  std::size_t total = comments_.capacity() * sizeof(comments_.front());
  for (const auto& [number, comment] : comments_) {
    total += comment.size();
  }
  return total;
}

}  // namespace utilyze::capture
