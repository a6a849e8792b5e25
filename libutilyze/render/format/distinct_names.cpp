#include "render/format/distinct_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string_view>

#include "render/format/text_width.h"
#include "report/distinct_names.h"

namespace utilyze::render {
namespace {

/// A difference in the last few columns before an ellipsis is too little to tell names apart by.
constexpr std::size_t kMinVisibleDifference = 5;

using Names = std::vector<std::string>;

bool is_in_word(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return value >= 0x80 || std::isalnum(value) != 0;
}

bool continues_character(char byte) { return static_cast<unsigned char>(byte) >> 6U == 2; }

/// For each name, the words that not all of the names have, with "…" for those between them.
Names own_words(const Names& names) {
  std::map<std::string_view, std::size_t> names_with;
  for (const std::string& name : names) {
    const std::vector<std::string_view> words = words_of(name, is_in_word);
    for (const std::string_view word : std::set(words.begin(), words.end())) {
      ++names_with[word];
    }
  }
  Names endings;
  for (const std::string& name : names) {
    std::string ending;
    const char* kept_until = nullptr;  // Null after a word that was left out.
    for (const std::string_view word : words_of(name, is_in_word)) {
      if (names_with[word] == names.size()) {
        kept_until = nullptr;
      } else {
        ending += kept_until != nullptr ? std::string_view(kept_until, word.begin()) : "…";
        ending += word;
        kept_until = word.end();
      }
    }
    endings.push_back(ending.append(
        kept_until != nullptr ? std::string_view(kept_until, &name.back() + 1) : "…"));
  }
  return endings;
}

/// For each name, all from where the names begin to differ. They must be sorted.
Names from_first_difference(const Names& names) {
  const std::string& first = names.front();
  auto start =
      static_cast<std::size_t>(std::ranges::mismatch(first, names.back()).in1 - first.begin());
  while (start > 0 && continues_character(first[start])) {
    --start;
  }
  Names endings;
  for (const std::string& name : names) {
    endings.push_back("…" + name.substr(start));
  }
  return endings;
}

/// For each name, as much of its end as fits in `width` columns.
Names last_columns(const Names& names, std::size_t width) {
  Names endings;
  for (const std::string& name : names) {
    const std::size_t all = display_width(name);
    // Two more go: one for the ellipsis, and one in case a wide character straddles the cut.
    endings.push_back("…" +
                      name.substr(first_columns(name, all - std::min(all, width) + 2).size()));
  }
  return endings;
}

/// For each name, the ":41" of "train.py:41". Empty unless they all end so.
Names line_numbers(const Names& names) {
  Names endings;
  for (const std::string& name : names) {
    const std::size_t colon = name.find_last_not_of("0123456789");
    if (colon >= name.size() - 1 || name[colon] != ':') {
      return {};
    }
    endings.push_back("…" + name.substr(colon));
  }
  return endings;
}

/// Puts each ending after as much of the names' common start as the longest leaves room for.
Names after_common_start(const Names& names, Names endings, std::size_t width) {
  std::size_t longest = 0;
  for (const std::string& ending : endings) {
    longest = std::max(longest, display_width(ending));
  }
  const std::size_t room = std::min(std::max(width - std::min(width, longest), width / 3),
                                    width - kMinVisibleDifference);
  const std::string start(first_columns(names.front(), room));
  for (std::string& ending : endings) {
    ending = shortened(ending.insert(0, start), width);
  }
  return endings;
}

bool are_distinct(const Names& names) {
  return std::set(names.begin(), names.end()).size() == names.size();
}

/// Short forms of sorted names that begin alike: of several ways, the first that tells them apart.
Names tell_apart(const Names& names, std::size_t width) {
  if (const Names numbers = line_numbers(names); !numbers.empty() && are_distinct(numbers)) {
    return after_common_start(names, numbers, width);
  }
  if (names.size() == 1) {
    return {shortened(names.front(), width)};
  }
  Names by_words = after_common_start(names, own_words(names), width);
  for (const Names& forms :
       {by_words, after_common_start(names, from_first_difference(names), width),
        after_common_start(names, last_columns(names, width - width / 3), width)}) {
    if (are_distinct(forms)) {
      return forms;
    }
  }
  return by_words;
}

}  // namespace

Names shortened_distinctly(const Names& names, std::size_t width) {
  std::set<std::string> taken;
  std::map<std::string_view, Names> by_start;
  const std::set<std::string> sorted(names.begin(), names.end());
  for (const std::string& name : sorted) {
    if (display_width(name) <= width) {
      taken.insert(name);
    } else {
      by_start[first_columns(name, width - std::min(width, kMinVisibleDifference))].push_back(name);
    }
  }
  std::map<std::string, std::string> short_forms;
  std::size_t number = 0;
  for (const auto& [start, group] : by_start) {
    const Names forms = tell_apart(group, width);
    for (std::size_t member = 0; member < group.size(); ++member) {
      std::string form = forms[member];
      // A number is the last resort.
      while (!taken.insert(form).second) {
        const std::string suffix = fmt::format("…#{}", ++number);
        form = fmt::format(
            "{}{}", first_columns(forms[member], width - std::min(width, display_width(suffix))),
            suffix);
      }
      short_forms[group[member]] = form;
    }
  }
  Names result = names;
  for (std::string& name : result) {
    if (const auto form = short_forms.find(name); form != short_forms.end()) {
      name = form->second;
    }
  }
  return result;
}

}  // namespace utilyze::render
