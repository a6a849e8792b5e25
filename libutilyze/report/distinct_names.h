// Short names that tell all kernels of one table apart.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace utilyze {

/// The runs of letters in `name` for which `is_in_word` holds.
template <class Predicate>
std::vector<std::string_view> words_of(std::string_view name, Predicate is_in_word) {
  std::vector<std::string_view> words;
  for (const auto* start = name.begin();
       (start = std::find_if(start, name.end(), is_in_word)) != name.end();) {
    const auto* end = std::find_if_not(start, name.end(), is_in_word);
    words.emplace_back(start, end);
    start = end;
  }
  return words;
}

/// The short name of each of these demangled names. Namesakes also get what first tells them apart:
/// "MulFunctor (elementwise, bf16, vectorized)". No two results are equal.
std::vector<std::string> distinct_short_names(const std::vector<std::string>& demangled);

}  // namespace utilyze
