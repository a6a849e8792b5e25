#include "analysis/stacks/trace_frames.h"

#include <ranges>
#include <utility>
#include <vector>

namespace utilyze::analysis {

void TraceFrames::add(const Frame& frame) {
  const std::uint32_t description =
      frame.kind == FrameKind::kOperator
          ? operators_.number_of({std::string(frame.function), std::string(frame.detail)})
          : table_.describe(frame);
  frames_.try_emplace(frame.id, Entry{frame.parent, description, frame.kind, frame.count > 0});
}

std::vector<InlinedFrame> TraceFrames::inlined(std::uint32_t id) const {
  constexpr std::size_t kMaxDepth = 256;  // Parents may form a loop.
  std::vector<InlinedFrame> chain;
  auto frame = frames_.find(id);
  while (frame != frames_.end() && frame->second.kind == FrameKind::kSource &&
         chain.size() < kMaxDepth) {
    const Entry& entry = frame->second;
    chain.push_back({&table_.place(entry.description), table_.count(entry.description)});
    frame = entry.parent ? frames_.find(*entry.parent) : frames_.end();
  }
  return chain;
}

Context TraceFrames::resolve_id(std::uint32_t id, std::string_view kernel) {
  std::vector<Entry*> unresolved;
  auto frame = frames_.find(id);
  while (frame != frames_.end() && !std::exchange(frame->second.is_visited, true)) {
    unresolved.push_back(&frame->second);
    frame = frame->second.parent ? frames_.find(*frame->second.parent) : frames_.end();
  }
  Context context = frame == frames_.end() ? Context{} : frame->second.resolved;
  for (Entry* entry : unresolved | std::views::reverse) {
    if (entry->kind == FrameKind::kOperator) {
      context = {context.stack, 0, entry->description, entry->begins_call};
    } else {
      context.stack = table_.push(context.stack, entry->description, kernel);
    }
    // A backward node is not part of the call that made it, and a compiler only tries kernels out.
    if (entry->kind == FrameKind::kBackward ||
        table_.role(context.stack).activity == Activity::kCompiling) {
      context = {context.stack};
    }
    entry->resolved = context;
  }
  return context;
}

}  // namespace utilyze::analysis
