#include "report/lines.h"

#include <set>
#include <string_view>

namespace utilyze {
namespace {

std::string_view last_parts(std::string_view path, std::size_t count) {
  std::size_t start = path.size();
  for (; count > 0 && start != std::string_view::npos; --count) {
    start = start == 0 ? std::string_view::npos : path.rfind('/', start - 1);
  }
  return path.substr(start + 1);
}

}  // namespace

std::string Lines::place(const SourceLine& at) const {
  const auto known = short_files.find(at.file);
  const std::string file(known == short_files.end() ? last_parts(at.file, 1) : known->second);
  return at.line == 0 ? file : file + ":" + std::to_string(at.line);
}

std::string Lines::in_words(const SourceLine& at) const {
  std::string where = place(at);
  if (at.function.empty() || at.function == "<module>") {
    return where;
  }
  return where.empty() ? at.function : at.function + ", " + where;
}

std::map<std::string, std::string> shortest_distinct_ends(const std::vector<std::string>& paths) {
  constexpr std::size_t kMaxParts = 16;
  std::map<std::string, std::string> ends;
  std::set<std::string_view> open(paths.begin(), paths.end());
  for (std::size_t parts = 1; !open.empty(); ++parts) {
    std::map<std::string_view, std::vector<std::string_view>> by_end;
    for (const std::string_view path : open) {
      by_end[parts > kMaxParts ? path : last_parts(path, parts)].push_back(path);
    }
    for (const auto& [end, sharers] : by_end) {
      if (sharers.size() == 1) {
        ends.emplace(sharers.front(), end);
        open.erase(sharers.front());
      }
    }
  }
  return ends;
}

}  // namespace utilyze
