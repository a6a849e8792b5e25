#include "render/format/escapes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/text.h"

namespace utilyze::render {

// Numeric character references are plain text in Markdown, and so is an underscore within a word.
std::string for_markdown(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>|\\`*_[]~#@$";
  const std::string safe = printable(text);
  std::string out;
  for (std::size_t i = 0; i < safe.size(); ++i) {
    const bool within_word = safe[i] == '_' && i > 0 && absl::ascii_isalnum(safe[i - 1]) &&
                             absl::ascii_isalnum(safe[i + 1]);
    out += within_word || kSpecial.find(safe[i]) == std::string_view::npos
               ? std::string(1, safe[i])
               : "&#" + std::to_string(safe[i]) + ";";
  }
  return out;
}

std::string for_xml(std::string_view text) {
  // XML allows neither U+FFFE nor U+FFFF.
  return absl::StrReplaceAll(printable(text), {{"&", "&#38;"},
                                               {"<", "&#60;"},
                                               {">", "&#62;"},
                                               {"\"", "&#34;"},
                                               {"'", "&#39;"},
                                               {"\ufffe", "\ufffd"},
                                               {"\uffff", "\ufffd"}});
}

std::string for_csv(std::string_view text) {
  // A spreadsheet would run a cell that begins like a formula.
  const char* start = text.find_first_of("=+-@") == 0 && text != "-" ? "\"'" : "\"";
  return start + absl::StrReplaceAll(printable(text), {{"\"", "\"\""}}) + '"';
}

}  // namespace utilyze::render
