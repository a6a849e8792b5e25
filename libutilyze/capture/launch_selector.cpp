#include "capture/launch_selector.h"

#include <cxxabi.h>

#include <cstdlib>

#include "capture/pattern_cost.h"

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
