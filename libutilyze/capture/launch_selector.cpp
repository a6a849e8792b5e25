#include "capture/launch_selector.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace utilyze::capture {
namespace {

/// The C++ runtime's demangler keeps its stack use small by leaving very long names as they are.
std::string demangled_if_short(const std::string& name) {
  // Without the prefix, a kernel called "f" would be read as the type float.
  const std::unique_ptr<char, void (*)(void*)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      std::free);
  return plain ? plain.get() : name;
}

/// The position of the `]` that ends the bracket expression which opens at `at`, or the pattern's
/// size.
std::size_t end_of_brackets(const std::string& pattern, std::size_t at) {
  at += pattern[at + 1] == '^' ? 2 : 1;
  for (const std::size_t first = at; at < pattern.size(); ++at) {
    if (pattern[at] == ']' && at != first) {
      return at;
    }
    if (const char kind = pattern[at + 1];
        pattern[at] == '[' && (kind == ':' || kind == '.' || kind == '=')) {
      at = std::min(pattern.find({kind, ']'}, at + 2), pattern.size()) + 1;
    }
  }
  return pattern.size();
}

/// Whether regcomp can take a pattern in little time, memory and stack. It recurses for each group
/// and copies whatever is repeated, so `(a{1000}){1000}` takes 200 MB and `a++++...` all there is.
/// Back-references, which POSIX leaves out of extended expressions, can overflow regexec's stack.
bool is_affordable(const std::string& pattern) {
  constexpr std::size_t kMostNesting = 32;
  constexpr std::size_t kMostAnchors = 4;
  constexpr std::size_t kMostCopies = 256;
  std::vector<std::size_t> opened;  // The size at each open parenthesis.
  std::size_t size = 0;
  std::size_t last = 0;     // The size of what a repetition would apply to.
  std::size_t anchors = 0;  // In a row; regcomp copies all that follows each.
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char letter = pattern[i];
    if (letter == '(') {
      opened.push_back(size);
    } else if (letter == ')' && !opened.empty()) {
      last = size - opened.back();
      opened.pop_back();
    } else if (letter == '{' || letter == '+') {
      std::size_t times = 2;
      while (letter == '{' && i + 1 < pattern.size() && pattern[i] != '}') {
        times = std::max<std::size_t>(times, std::strtoul(&pattern[++i], nullptr, 10));
      }
      times = std::min<std::size_t>(times, RE_DUP_MAX);
      size += last * (times - 1);
      last *= times;
    } else if (letter == '\\' && pattern[++i] >= '1' && pattern[i] <= '9') {
      return false;
    } else {
      const bool anchor = letter == '\\' ? std::string_view("bB<>`'").find(pattern[i]) < 6
                                         : letter == '^' || letter == '$';
      const bool literal = std::string_view("|*?").find(letter) > 2 && !anchor;
      anchors = literal ? 0 : anchors + (anchor ? 1 : 0);
      i = letter == '[' ? end_of_brackets(pattern, i) : i;
      ++size;
      last = letter == '*' || letter == '?' ? last + 1 : 1;
    }
    if (opened.size() > kMostNesting || anchors > kMostAnchors || size > i + kMostCopies) {
      return false;
    }
  }
  return true;
}

}  // namespace

Result<NamePattern> NamePattern::compile(const std::string& pattern) {
  auto regex = std::make_unique<regex_t>();
  if (!is_affordable(pattern) ||
      regcomp(regex.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    return Status::error("not a regular expression: " + pattern);
  }
  NamePattern compiled;
  compiled.regex_.reset(regex.release(), [](regex_t* owned) {
    const std::unique_ptr<regex_t> memory(owned);
    regfree(owned);
  });
  return compiled;
}

bool NamePattern::found_in(const std::string& name) const {
  return regexec(regex_.get(), name.c_str(), 0, nullptr, 0) == 0;
}

LaunchSelector::LaunchSelector(const std::string& pattern, std::optional<std::uint64_t> launches)
    : launches_(launches) {
  if (!pattern.empty()) {
    pattern_ = *NamePattern::compile(pattern);
  }
}

Verdict LaunchSelector::judge_name(const std::string& mangled) {
  if (pattern_ && !pattern_->found_in(demangled_if_short(mangled))) {
    return Verdict::kNotChosen;
  }
  matched_ = true;
  for (const char* library : {"nccl", "nvshmem"}) {
    if (mangled.find(library) != std::string::npos) {
      return Verdict::kCommunication;
    }
  }
  return Verdict::kMeasure;
}

Verdict LaunchSelector::judge(const Shape& shape, DeviceId device) {
  const std::uint32_t id = shapes_.intern(shape)->id;
  if (id == verdicts_.size()) {
    verdicts_.push_back(judge_name(std::string(shape.name)));
  }
  const bool enough = launches_ && counts_[{id, device}] >= *launches_;
  return enough ? Verdict::kNotChosen : verdicts_.at(id);
}

void LaunchSelector::spend(const Shape& shape, DeviceId device) {
  ++counts_[{shapes_.intern(shape)->id, device}];
}

}  // namespace utilyze::capture
