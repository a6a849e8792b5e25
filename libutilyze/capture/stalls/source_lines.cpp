#include "capture/stalls/source_lines.h"

#include <ranges>
#include <utility>

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxModuleBytes = 256U << 20U;
constexpr std::size_t kMaxReadBytes = 128U << 20U;
constexpr std::size_t kMaxKnownLines = 1U << 17U;

CodeLine with_stack(std::vector<Location> chain, FrameTable& frames) {
  if (chain.empty()) {
    return {};
  }
  CodeLine line{chain.front().file, chain.front().line};
  for (Location& frame : chain | std::views::reverse) {
    const FrameTable::Known* known = frames.location(std::move(frame));
    line.stack = known == nullptr ? 0 : frames.push(line.stack, *known);
    if (line.stack == 0) {
      break;
    }
  }
  return line;
}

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
  if (!modules_.contains(*id)) {
    modules_.emplace(*id, Module{std::string(cubin), triton_cache_folder()});
    bytes_ += cubin.size();
  }
  return true;
}

const SourceLines::Module* SourceLines::module_of(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = modules_.find(id);
  return found == modules_.end() ? nullptr : &found->second;
}

ModuleLines& SourceLines::read(std::uint64_t id, const Module& module, Clock::time_point deadline) {
  if (read_bytes_ > kMaxReadBytes && !read_.contains(id)) {
    read_.clear();
    read_bytes_ = 0;
  }
  const auto [entry, is_new] = read_.try_emplace(id, module.cubin);
  ModuleLines& lines = entry->second;
  read_bytes_ += is_new ? lines.bytes() : 0;
  if (!lines.needs_ptx()) {
    return lines;
  }
  const std::optional<std::string> ptx =
      Clock::now() > deadline ? std::nullopt
                              : triton_cache_.ptx_of(module.cubin, module.triton_cache, deadline);
  if (ptx) {
    read_bytes_ -= lines.bytes();
    lines.add_ptx(*ptx);
    read_bytes_ += lines.bytes();
  }
  lacks_ptx_ = lacks_ptx_ || ((!ptx || ptx->empty()) && lines.has_tritons_functions());
  return lines;
}

CodeLine SourceLines::find(const nvidia::Instruction& instruction, Clock::time_point deadline) {
  if (const auto found = known_.find(instruction); found != known_.end()) {
    return found->second;
  }
  const Module* module = module_of(instruction.module);
  if (module == nullptr) {
    return {};
  }
  ModuleLines& lines = read(instruction.module, *module, deadline);
  CodeLine line = with_stack(lines.frames_at(instruction.function, instruction.offset), frames_);
  if (known_.size() == kMaxKnownLines) {
    known_.clear();
  }
  if (!lines.needs_ptx()) {
    known_.emplace(instruction, line);
  }
  return line;
}

}  // namespace utilyze::capture
