#include "capture/exact/launch_selector.h"

#include <cxxabi.h>

#include <cstdlib>

#include "trace/communication.h"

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

LaunchSelector::LaunchSelector(const std::string& pattern, std::optional<std::uint64_t> launches,
                               std::string communication)
    : launches_(launches), communication_(std::move(communication)) {
  if (!pattern.empty()) {
    pattern_ = *NamePattern::compile(pattern);
  }
}

Verdict LaunchSelector::judge_name(const std::string& mangled) {
  if (pattern_ && !pattern_->found_in(demangled_if_short(mangled))) {
    return Verdict::kNotChosen;
  }
  matched_ = true;
  const bool communicates = may_wait_for_other_gpus(mangled, communication_) ||
                            may_wait_for_other_gpus(demangled_if_short(mangled), communication_);
  return communicates ? Verdict::kCommunication : Verdict::kMeasure;
}

Verdict LaunchSelector::judge(const Shape& shape, DeviceId device) {
  const std::uint32_t id = shapes_.intern(shape)->id;
  if (id == verdicts_.size()) {
    verdicts_.push_back(judge_name(std::string(shape.name)));
  }
  const bool enough = launches_ && counts_[{id, device}] >= *launches_;
  return enough ? Verdict::kNotChosen : verdicts_.at(id);
}

std::uint32_t LaunchSelector::spend(const Shape& shape, DeviceId device) {
  const std::uint32_t id = shapes_.intern(shape)->id;
  ++counts_[{id, device}];
  return id;
}

}  // namespace utilyze::capture
