#include "render/report/stack_leaves.h"

#include <algorithm>

#include "profile/merging.h"

namespace utilyze::render {
namespace {

constexpr const char* kTransfersLeaf = "[copies and memsets]";
constexpr const char* kIdleLeaf = "[GPU idle]";

void leaf_key(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  const Context& context = work.contexts[entry.context];
  keys.push_back(
      {work.contexts.operators[context.call].name, context.stack,
       entry.kernel == Entry::kNone ? std::string_view() : work.kernels[entry.kernel].short_name});
}

Mean use_of(const Measures& measures) {
  const Counters counters = measures.counter_sums.read();
  const std::optional<Value> compute = counters.compute_sol();
  const std::optional<Value> memory = counters.memory_sol();
  Mean use;
  if (compute && memory) {
    use.add(std::max(compute->pct, memory->pct), static_cast<double>(measures.kernel_ns));
  }
  return use;
}

}  // namespace

std::vector<StackLeaf> stack_leaves(const Report& report) {
  StackLeaf other_idle{
      .name = kIdleLeaf, .ns = total_of(report.devices, &DeviceRow::idle_ns), .is_idle = true};
  std::vector<StackLeaf> leaves;
  for (const auto& [key, work] : group_by(report.work, {.name = "leaf", .add_keys = leaf_key})) {
    const std::string operation(key.file);
    leaves.push_back({key.number, std::string(key.name), work.kernel_ns, work.kernel_count,
                      use_of(work), false, 0, operation});
    leaves.push_back({key.number,
                      kTransfersLeaf,
                      work.transfer_ns,
                      work.transfer_count,
                      {},
                      false,
                      0,
                      operation});
    if (key.number != 0) {
      other_idle.ns -= std::min(work.idle_ns, other_idle.ns);
      leaves.push_back(
          {key.number, kIdleLeaf, work.idle_ns, 0, {}, true, work.idle_ns - work.steady_idle_ns()});
    }
  }
  leaves.push_back(other_idle);
  std::erase_if(leaves, [](const StackLeaf& leaf) { return leaf.ns == 0; });
  return leaves;
}

std::vector<SourceLine> callers_of(const Report& report, const StackLeaf& leaf) {
  constexpr std::size_t kMaxCallers = 1024;
  const Stacks& stacks = report.work.contexts.stacks;
  std::vector<SourceLine> callers(leaf.operation.empty() ? 0 : 1, {.function = leaf.operation});
  for (StackId frame = leaf.stack; frame != 0 && callers.size() < kMaxCallers;
       frame = stacks.node(frame).parent) {
    callers.push_back(stacks.frame(frame));
  }
  return callers;
}

std::string frame_label(const Lines& lines, const SourceLine& at) {
  const std::string place = lines.place(at);
  return place.empty() || at.function.empty() ? at.function + place
                                              : at.function + " (" + place + ")";
}

}  // namespace utilyze::render
