#include "summary/cut.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "profile/dimensions.h"

namespace utilyze::summary {
namespace {

constexpr std::size_t kStoredKernels = 2000;
constexpr std::size_t kStoredShapes = 8;  // Of a kernel.
constexpr std::size_t kStoredLines = 1000;
constexpr std::size_t kStoredFrames = 4000;
constexpr std::size_t kStoredSizes = 500;
constexpr std::size_t kStoredEntries = 20'000;
constexpr std::size_t kStoredStallLines = 16;
constexpr std::size_t kStoredCallees = 4;
constexpr std::size_t kStoredOthers = 200;
constexpr const char* kOtherKernels = "(other kernels)";

/// The numbers below `count`, by falling `size_of(number)`.
template <class SizeOf>
std::vector<std::uint32_t> largest_first(std::size_t count, const SizeOf& size_of) {
  std::vector<std::uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::stable_sort(numbers, std::greater(), size_of);
  return numbers;
}

/// The new number of each kernel.
std::vector<std::uint32_t> cut_kernels(const Breakdown& all, Breakdown& kept) {
  std::vector<std::uint32_t> numbers(all.kernels.size());
  const auto time_of = [&](std::uint32_t number) { return all.kernels[number].charged.total_ns; };
  for (std::size_t rank = 0; const std::uint32_t number : largest_first(numbers.size(), time_of)) {
    const KernelRecord& kernel = all.kernels[number];
    numbers[number] =
        kept.kernel_named(rank++ < kStoredKernels ? kernel.mangled_name : kOtherKernels);
    kept.kernels[numbers[number]].add_kernel(kernel);
  }
  return numbers;
}

/// Keeps a kernel's longest shapes, and those with the most of each saving.
std::vector<std::uint32_t> cut_shapes(const Breakdown& all,
                                      const std::vector<std::uint32_t>& kernels, Breakdown& kept) {
  std::vector<Group> shapes = group_by(all, dimension_named("shape"));
  keep_largest(
      shapes, [&](const Group& shape) { return all.shapes[shape.key.number].charged.total_ns; },
      shapes.size());
  std::vector<std::size_t> counts(all.kernels.size());
  std::vector<PotentialSavings> most(all.kernels.size());
  std::vector<std::uint32_t> numbers(all.shapes.size(), Entry::kNone);
  for (const auto& [key, measures] : shapes) {
    const ShapeRecord& shape = all.shapes[key.number];
    bool stays = counts[shape.kernel]++ < kStoredShapes;
    for (const auto& [part, id] : PotentialSavings::kParts) {
      stays = stays || measures.savings.*part > most[shape.kernel].*part;
      most[shape.kernel].*part = std::max(most[shape.kernel].*part, measures.savings.*part);
    }
    if (stays && kept.kernels[kernels[shape.kernel]].mangled_name != kOtherKernels) {
      numbers[key.number] = kept.shape_of(kernels[shape.kernel], shape);
      kept.shapes[numbers[key.number]].add(shape);
    }
  }
  return numbers;
}

/// The busiest stacks stay whole. The others keep only their line and layer or, if that is one of
/// the least too, nothing.
std::vector<StackId> cut_stacks(const Breakdown& work, Stacks& kept) {
  const Stacks& all = work.contexts.stacks;
  std::vector<std::uint64_t> stack_ns(all.nodes().size());
  std::vector<std::uint64_t> line_ns(all.places.all().size());
  for (const auto& [kernel, shape, context, measures] : work.entries) {
    const StackId stack = work.contexts[context].stack;
    add_to(stack_ns[stack], measures.gpu_ns() + measures.idle_ns + 1);
    add_to(line_ns[all.node(stack).line], measures.gpu_ns() + measures.idle_ns + 1);
  }
  std::vector<std::uint32_t> lines =
      largest_first(line_ns.size(), [&](std::uint32_t line) { return line_ns[line]; });
  lines.resize(std::min(lines.size(), kStoredLines));
  std::ranges::sort(lines);
  const std::vector<std::uint32_t> layers = kept.layers.add(all.layers);
  std::vector<StackId> numbers(stack_ns.size());
  std::vector<StackId> copies(stack_ns.size());  // Of the frames that stay with all their callers.
  bool is_full = false;
  for (const StackId stack :
       largest_first(stack_ns.size(), [&](StackId number) { return stack_ns[number]; })) {
    const std::uint32_t line = all.node(stack).line;
    if (stack_ns[stack] == 0 || (line != 0 && !std::ranges::binary_search(lines, line))) {
      continue;
    }
    std::vector<StackId> missing;
    for (StackId frame = stack; !is_full && frame != 0 && copies[frame] == 0;
         frame = all.node(frame).parent) {
      missing.push_back(frame);
    }
    is_full = is_full || kept.nodes().size() + missing.size() > kStoredFrames;
    for (; !is_full && !missing.empty(); missing.pop_back()) {
      const Stacks::Node& node = all.node(missing.back());
      copies[missing.back()] =
          kept.child(copies[node.parent], kept.places.number_of(all.places[node.place]),
                     node.is_users, layers[node.layer]);
    }
    numbers[stack] =
        copies[stack] != 0 || line == 0 ? copies[stack] : kept.of_line(all.places[line]);
    if (const std::uint32_t layer = all.node(stack).layer; copies[stack] == 0 && layer != 0) {
      numbers[stack] = kept.in_layer(numbers[stack], layers[layer]);
    }
  }
  return numbers;
}

/// The busiest operators keep their inputs.
std::vector<std::uint32_t> cut_operators(const Breakdown& work, Interned<Operator>& kept) {
  std::vector<Group> calls = group_by(work, dimension_named("operator"));
  keep_largest(calls, [](const Group& call) { return call.measures.gpu_ns(); }, calls.size());
  std::vector<std::uint32_t> numbers(work.contexts.operators.all().size());
  for (std::size_t rank = 0; const auto& [key, measures] : calls) {
    const Operator& call = work.contexts.operators[key.number];
    numbers[key.number] = kept.number_of({call.name, rank++ < kStoredSizes ? call.inputs : ""});
  }
  return numbers;
}

Breakdown cut_work(const Breakdown& all) {
  Breakdown kept;
  const std::vector<std::uint32_t> kernels = cut_kernels(all, kept);
  const std::vector<std::uint32_t> shapes = cut_shapes(all, kernels, kept);
  const std::vector<StackId> stacks = cut_stacks(all, kept.contexts.stacks);
  const std::vector<std::uint32_t> operators = cut_operators(all, kept.contexts.operators);
  const auto time_of = [&](std::uint32_t number) {
    return all.entries[number].measures.gpu_ns() + all.entries[number].measures.idle_ns;
  };
  for (const std::uint32_t number : largest_first(all.entries.size(), time_of)) {
    const auto& [kernel, shape, context, measures] = all.entries[number];
    const Context& whole = all.contexts[context];
    const Context cut{.stack = kept.entries.size() < kStoredEntries ? stacks[whole.stack] : 0,
                      .call = operators[whole.call]};
    kept.at(kernel == Entry::kNone ? kernel : kernels[kernel],
            shape == Entry::kNone ? shape : shapes[shape], kept.contexts.number_of(cut))
        .add(measures);
  }
  return kept;
}

std::uint64_t samples_in(const SamplesByReason& counts) {
  return total_of(counts, &SamplesByReason::value_type::second);
}

template <class Map, class SizeOf>
void keep_largest_values(Map& rows, std::size_t count, const SizeOf& size_of) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> list(rows.begin(),
                                                                                 rows.end());
  keep_largest(list, [&](const auto& row) { return size_of(row.second); }, count);
  rows = Map(list.begin(), list.end());
}

void cut_stall_lines(StallCounts& counts) {
  keep_largest_values(counts.by_line, kStoredStallLines, samples_in);
  std::erase_if(counts.callees,
                [&](const auto& line) { return !counts.by_line.contains(line.first); });
  for (auto& [at, callees] : counts.callees) {
    keep_largest_values(callees, kStoredCallees, std::identity());
  }
  std::erase_if(counts.files, [&](const auto& file) {
    return std::ranges::none_of(counts.by_line,
                                [&](const auto& line) { return line.first.file == file.first; });
  });
}

}  // namespace

void cut_to_size(Profile& profile) {
  const Breakdown all = std::exchange(profile.work, cut_work(profile.work));
  // A kernel that has gone would pass for a function that kernels call.
  for (const KernelRecord& kernel : all.kernels) {
    if (!profile.work.has_kernel(kernel.mangled_name)) {
      profile.stalls.erase(kernel.mangled_name);
    }
  }
  keep_largest_values(profile.stalls, kStoredKernels + kStoredOthers,
                      [](const StallCounts& counts) { return samples_in(counts.by_reason); });
  for (auto& [name, counts] : profile.stalls) {
    cut_stall_lines(counts);
  }
  if (profile.notices.size() > kStoredOthers) {
    keep_largest(
        profile.notices, [](const NoticeRow& notice) { return !notice.device; }, kStoredOthers);
  }
  profile.ranks.collectives.resize(std::min(profile.ranks.collectives.size(), kStoredKernels));
  UnifiedMemory& memory = profile.unified_memory;
  std::set<const AllocationRow*> holders;
  for (const Bounce& bounce : memory.bounces) {
    holders.insert(memory.holder_of(bounce));
  }
  std::vector<AllocationRow> allocations;
  std::ranges::copy_if(memory.allocations, std::back_inserter(allocations),
                       [&](const AllocationRow& row) { return holders.contains(&row); });
  memory.allocations = std::move(allocations);
}

}  // namespace utilyze::summary
