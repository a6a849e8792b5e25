#include "render/report/stack_leaves.h"

#include <algorithm>
#include <map>

namespace utilyze::render {
namespace {

constexpr const char* kTransfersLeaf = "[copies and memsets]";
constexpr const char* kIdleLeaf = "[GPU idle]";

/// The totals by name, as if nothing had a stack.
std::map<std::string, StackLeaf> totals_of(const Report& report) {
  std::map<std::string, StackLeaf> totals;
  const auto add = [&](const std::string& key, std::uint64_t ns, std::uint64_t count) {
    StackLeaf& leaf =
        totals.try_emplace(key, StackLeaf{{}, key.empty() ? kTransfersLeaf : key}).first->second;
    add_to(leaf.ns, ns);
    leaf.count += count;
  };
  for (const KernelRow& kernel : report.kernels) {
    add(kernel.short_name, kernel.charged.total_ns, kernel.timing.count);
  }
  for (const TransferRow& row : report.transfers) {
    add("", row.total_ns, row.count);
  }
  return totals;
}

}  // namespace

std::vector<StackLeaf> stack_leaves(const Report& report) {
  std::map<std::string, StackLeaf> without_stack = totals_of(report);
  StackLeaf idle{.frame = {}, .name = kIdleLeaf, .is_idle = true};
  for (const DeviceRow& device : report.devices) {
    add_to(idle.ns, device.idle_ns);
  }
  std::vector<StackLeaf> leaves;
  for (std::uint32_t position = 0; const StackFrame& frame : report.lines.frames) {
    for (const StackWork& work : frame.work) {
      StackLeaf& rest = without_stack[work.kernel];
      rest.ns -= std::min(work.gpu_ns, rest.ns);
      rest.count -= std::min(work.count, rest.count);
      leaves.push_back({position, rest.name.empty() ? work.kernel : rest.name, work.gpu_ns,
                        work.count, work.use_pct});
    }
    if (frame.idle_ns > 0) {
      idle.ns -= std::min(frame.idle_ns, idle.ns);
      leaves.push_back({position, kIdleLeaf, frame.idle_ns, 0, {}, true, frame.startup_idle_ns});
    }
    ++position;
  }
  if (report.recording.has_summary) {
    return leaves;  // Its totals are the whole job's, but its stacks are not.
  }
  for (const auto& [name, leaf] : without_stack) {
    if (leaf.count > 0 && leaf.ns > 0) {
      leaves.push_back(leaf);
    }
  }
  if (idle.ns > 0) {
    leaves.push_back(idle);
  }
  return leaves;
}

std::vector<const SourceLine*> callers_of(const Lines& lines, const StackLeaf& leaf) {
  constexpr std::size_t kMaxCallers = 1024;
  std::vector<const SourceLine*> callers;
  for (auto frame = leaf.frame; frame && callers.size() < kMaxCallers;
       frame = lines.frames[*frame].parent) {
    callers.push_back(&lines.frames[*frame].at);
  }
  return callers;
}

std::string frame_label(const Lines& lines, const SourceLine& at) {
  const std::string place = lines.place(at);
  return place.empty() || at.function.empty() ? at.function + place
                                              : at.function + " (" + place + ")";
}

}  // namespace utilyze::render
