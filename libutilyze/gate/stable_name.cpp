#include "gate/stable_name.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace utilyze::gate {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)";
constexpr std::size_t kHashDigits = 8;

bool in_identifier(char letter) {
  return letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

bool begins_with_hash(std::string_view text) {
  return text.size() > kHashDigits && text.front() == '_' &&
         text.substr(1, kHashDigits).find_first_not_of("0123456789abcdef") ==
             std::string_view::npos;
}

std::string stable_identifier(std::string_view word) {
  // As a namespace of its own, the word also holds a process number at times.
  if (word.starts_with("_GLOBAL__N_") || word.starts_with("_INTERNAL_")) {
    return std::string(kAnonymous);
  }
  constexpr std::array kMarkers{"_GLOBAL__N_", "_INTERNAL_", "__nv_static_"};
  if (std::ranges::none_of(kMarkers, [&](const char* marker) {
        return word.find(marker) != std::string_view::npos;
      })) {
    return std::string(word);
  }
  std::string kept;
  while (!word.empty()) {
    kept += word.front();
    word.remove_prefix(begins_with_hash(word) ? 1 + kHashDigits : 1);
  }
  return kept;
}

}  // namespace

std::string stable_name(std::string_view name) {
  constexpr std::string_view kAsNsightHasIt = "<unnamed>";
  std::string stable;
  while (!name.empty()) {
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(name, in_identifier) - name.begin());
    if (length > 0) {
      stable += stable_identifier(name.substr(0, length));
      name.remove_prefix(length);
    } else if (name.starts_with(kAsNsightHasIt)) {
      stable += kAnonymous;
      name.remove_prefix(kAsNsightHasIt.size());
    } else {
      stable += name.front();
      name.remove_prefix(1);
    }
  }
  return stable;
}

}  // namespace utilyze::gate
