#include "capture/stalls/source_lines.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxModuleBytes = 256U << 20U;
constexpr std::size_t kMaxKnownLines = 1U << 17U;

}  // namespace

bool SourceLines::add_module(std::string_view cubin) {
  // Libraries load hundreds of megabytes of modules, and those have no such section.
  if (cubin.find(".debug_line") == std::string_view::npos) {
    return true;
  }
  const Result<std::uint64_t> id = nvidia::module_id(api_, cubin);
  const std::scoped_lock lock(mutex_);
  if (!id.ok() || bytes_ + cubin.size() > kMaxModuleBytes) {
    return false;
  }
  bytes_ += modules_.try_emplace(*id, cubin).second ? cubin.size() : 0;
  return true;
}

std::optional<nvidia::CodeLine> SourceLines::find(const nvidia::Instruction& instruction,
                                                  bool may_search) {
  std::unique_lock lock(mutex_);
  const auto module = modules_.find(instruction.module);
  if (module == modules_.end()) {
    return nvidia::CodeLine{};
  }
  lock.unlock();
  if (const auto found = known_.find(instruction); found != known_.end()) {
    return found->second;
  }
  if (!may_search) {
    return std::nullopt;
  }
  if (known_.size() == kMaxKnownLines) {
    known_.clear();
  }
  return known_[instruction] = nvidia::source_line_of(api_, module->second, instruction);
}

}  // namespace utilyze::capture
