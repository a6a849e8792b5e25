#include "findings/attention.h"

#include <algorithm>
#include <map>
#include <set>

namespace utilyze {
namespace {

constexpr std::size_t kMaxFrameworkFrames = 8;
/// A router or a classifier has products around a softmax too, but that one is tiny.
constexpr double kMinSoftmaxPct = 4;

using Function = std::pair<std::string_view, std::string_view>;  // Its file and its name.

/// The framework's frames around a launch, and then the first of the user's or of a library's.
std::vector<const SourceLine*> nearest_frames(const Stacks& stacks, StackId stack) {
  std::vector<const SourceLine*> frames;
  const std::uint32_t layer = stacks.node(stack).layer;
  for (; stack != 0 && stacks.node(stack).layer == layer && frames.size() < kMaxFrameworkFrames;
       stack = stacks.node(stack).parent) {
    const SourceLine& at = stacks.frame(stack);
    if (at.file.ends_with("nn/modules/linear.py") || at.file.ends_with("nn/modules/conv.py")) {
      return {};
    }
    frames.push_back(&at);
    if (stacks.node(stack).is_users || is_library_function(at)) {
      break;
    }
  }
  return frames;
}

struct LineWork {
  std::uint64_t products = 0;
  std::uint64_t softmaxes = 0;
  std::uint64_t softmax_ns = 0;
  std::uint64_t all_ns = 0;
  std::vector<std::size_t> entries{};
};

using FunctionWork = std::map<std::uint32_t, LineWork>;

std::map<Function, FunctionWork> work_by_line(const Breakdown& work,
                                              const std::vector<KernelKind>& kinds) {
  std::map<Function, FunctionWork> functions;
  for (std::size_t number = 0; number < work.entries.size(); ++number) {
    const auto& [kernel, shape, context, measures] = work.entries[number];
    if (kernel == Entry::kNone) {
      continue;
    }
    const KernelKind& kind = kinds[kernel];
    const std::string& operation = work.contexts.operators[work.contexts[context].call].name;
    const bool is_batched =
        kind.is_product() && !kind.attention && (operation.empty() || operation.ends_with("bmm"));
    for (const SourceLine* at :
         nearest_frames(work.contexts.stacks, work.contexts[context].stack)) {
      LineWork& line = functions[{at->file, at->function}][at->line];
      add_to(line.products, is_batched ? measures.kernel_count : 0);
      add_to(line.softmaxes, kind.softmax ? measures.kernel_count : 0);
      add_to(line.softmax_ns, kind.softmax ? measures.kernel_ns : 0);
      add_to(line.all_ns, measures.kernel_ns);
      line.entries.push_back(number);
    }
  }
  return functions;
}

/// Around the softmax at `middle`.
std::optional<EagerAttention> attention_around(const Function& function, const FunctionWork& lines,
                                               FunctionWork::const_iterator middle) {
  const auto multiplies = [](const auto& line) { return line.second.products > 0; };
  // A line that has the softmax and one of the products has the other before or after it.
  const std::uint64_t own = middle->second.products / middle->second.softmaxes;
  const auto before = std::find_if(std::reverse_iterator(middle), lines.rend(), multiplies);
  const auto after = std::find_if(std::next(middle), lines.end(), multiplies);
  const bool has_before = before != lines.rend();
  const bool has_after = after != lines.end();
  if (own == 0 ? !has_before || !has_after : own == 1 && !has_before && !has_after) {
    return std::nullopt;
  }
  const auto first = own < 2 && has_before ? std::prev(before.base()) : middle;
  const auto last = own < 2 && has_after ? after : middle;
  EagerAttention found{{std::string(function.first), first->first, std::string(function.second)},
                       last->first};
  std::uint64_t all_ns = 0;
  for (auto line = first; line != std::next(last); ++line) {
    add_to(all_ns, line->second.all_ns);
    found.entries.insert(found.entries.end(), line->second.entries.begin(),
                         line->second.entries.end());
  }
  return share(middle->second.softmax_ns, all_ns) >= kMinSoftmaxPct ? std::optional(found)
                                                                    : std::nullopt;
}

}  // namespace

std::vector<EagerAttention> find_eager_attention(const Breakdown& work,
                                                 const std::vector<KernelKind>& kinds) {
  std::vector<EagerAttention> all;
  if (std::ranges::none_of(kinds, &KernelKind::softmax)) {
    return all;
  }
  for (const auto& [function, lines] : work_by_line(work, kinds)) {
    for (auto line = lines.begin(); line != lines.end(); ++line) {
      if (const auto found =
              line->second.softmaxes > 0 ? attention_around(function, lines, line) : std::nullopt) {
        all.push_back(*found);
      }
    }
  }
  // A framework's function is also part of the line that calls it.
  std::ranges::stable_sort(all, {}, [](const EagerAttention& one) { return one.entries.size(); });
  std::set<std::size_t> taken;
  std::erase_if(all, [&](const EagerAttention& one) {
    const bool overlaps =
        std::ranges::any_of(one.entries, [&](std::size_t entry) { return taken.contains(entry); });
    taken.insert(one.entries.begin(), one.entries.end());
    return overlaps;
  });
  return all;
}

}  // namespace utilyze
