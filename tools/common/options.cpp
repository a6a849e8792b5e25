#include "common/options.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <utility>

#include "base/numbers.h"

namespace utilyze {
namespace {

constexpr std::uint32_t kMaxRangeLength = 100'000;

}  // namespace

CLI::Validator one_of(const std::vector<std::string>& names) {
  return CLI::IsMember(names, CLI::ignore_case);
}

std::vector<std::uint32_t> numbers_in(const std::string& option, const std::string& item) {
  const auto number_in = [](const std::string& text) {
    return parse_whole<std::uint32_t>(std::string(absl::StripAsciiWhitespace(text)));
  };
  const std::size_t dash = item.find('-');
  const std::optional<std::uint32_t> first = number_in(item.substr(0, dash));
  const std::optional<std::uint32_t> last =
      dash == std::string::npos ? first : number_in(item.substr(dash + 1));
  if (!first || !last) {
    throw CLI::ValidationError(option, item + " is not a number, or a range such as 0-3");
  }
  if (*last < *first) {
    throw CLI::ValidationError(option, "the range " + item + " ends before it begins");
  }
  if (*last - *first >= kMaxRangeLength) {
    throw CLI::ValidationError(
        option, fmt::format("the range {} has more than {} numbers", item, kMaxRangeLength));
  }
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t offset = 0; offset <= *last - *first; ++offset) {
    numbers.push_back(*first + offset);
  }
  return numbers;
}

std::optional<Format> format_of_extension(const std::string& path) {
  constexpr std::array<std::pair<std::string_view, Format>, 7> kExtensions{
      {{".html", Format::kHtml},
       {".htm", Format::kHtml},
       {".json", Format::kJson},
       {".csv", Format::kCsv},
       {".md", Format::kMarkdown},
       {".markdown", Format::kMarkdown},
       {".xml", Format::kJunit}}};
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  for (const auto& [known, format] : kExtensions) {
    if (extension == known) {
      return format;
    }
  }
  return std::nullopt;
}

void add_brief(CLI::App& command, bool& brief, Format& format) {
  const auto take = [&command, &brief, &format] {
    if (const CLI::Option* named = command.get_option("--format");
        !named->empty() && named->results().back() != name_of(Format::kJson)) {
      throw CLI::ValidationError("--brief", "it shortens JSON, so it needs --format json");
    }
    brief = true;
    format = Format::kJson;
  };
  command.add_flag_callback(
      "--brief", take,
      "A few KB of JSON: steps, findings, notes, and 3 rows of a table, or as --top says");
}

}  // namespace utilyze
