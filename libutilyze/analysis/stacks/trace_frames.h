// One trace's frames, by the ids that it gave them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "analysis/stacks/stack_table.h"

namespace utilyze::analysis {

struct InlinedFrame {
  const SourceLine* at = nullptr;
  std::uint32_t file_bytes = 0;
};

/// Frames may come in any order, so a stack is put together when it is first used.
class TraceFrames {
 public:
  TraceFrames(StackTable& table, Interned<Operator>& operators)
      : table_(table), operators_(operators) {}

  void add(const Frame& frame);

  /// A context without ranges. It is empty if the innermost frame is missing. A missing parent, or
  /// one that closes a loop, ends the stack. `kernel` is as for StackTable::push().
  Context resolve(Stack stack, std::string_view kernel = {}) {
    return stack ? resolve_id(*stack, kernel) : Context{};
  }

  /// The frames of a Stall's stack, the innermost first. They join no profile's stacks.
  [[nodiscard]] std::vector<InlinedFrame> inlined(std::uint32_t id) const;

 private:
  struct Entry {
    Stack parent;
    std::uint32_t description = 0;  // Or the number of an operator.
    FrameKind kind = FrameKind::kSource;
    bool begins_call = false;
    bool is_visited = false;
    Context resolved{};
  };

  Context resolve_id(std::uint32_t id, std::string_view kernel);

  StackTable& table_;
  Interned<Operator>& operators_;
  absl::flat_hash_map<std::uint32_t, Entry> frames_;
};

}  // namespace utilyze::analysis
