// The flame graph's boxes, for the page's script.
#include "render/html/page_data.h"

#include <algorithm>
#include <functional>
#include <map>

#include "render/report/stack_leaves.h"

namespace utilyze::render {
namespace {

constexpr std::size_t kMaxBoxes = 4000;
constexpr std::size_t kMaxFlameDepth = 200;

struct FlameBox {
  std::string label;
  const char* kind = "own";
  std::uint64_t ns = 0;
  std::uint64_t idle_ns = 0;
  Mean use_pct{};
  std::vector<std::size_t> inner{};

  void add(const FlameBox& more) {
    add_to(ns, more.ns);
    add_to(idle_ns, more.idle_ns);
    use_pct.sum += more.use_pct.sum;
    use_pct.weight += more.use_pct.weight;
  }
};

/// The first box is the whole, and a frame's box is at the number of its stack.
std::vector<FlameBox> boxes_of(const Report& report) {
  const Stacks& stacks = report.work.contexts.stacks;
  std::vector<FlameBox> boxes{{"All"}};
  std::vector<std::size_t> outer{0};
  for (const Stacks::Node& node : std::span(stacks.nodes()).subspan(1)) {
    boxes.push_back(
        {frame_label(report.lines, stacks.places[node.place]), node.is_users ? "own" : "library"});
    outer.push_back(node.parent);
  }
  std::map<std::pair<StackId, std::string>, std::size_t> operators;
  for (const StackLeaf& leaf : stack_leaves(report)) {
    std::size_t parent = leaf.stack;
    if (!leaf.operation.empty()) {
      parent = operators.try_emplace({leaf.stack, leaf.operation}, boxes.size()).first->second;
    }
    if (parent == boxes.size()) {
      boxes.push_back({leaf.operation, "library"});
      outer.push_back(leaf.stack);
    }
    const std::uint64_t ns = leaf.ns - leaf.startup_ns;
    FlameBox box{leaf.name, leaf.is_idle ? "idle" : "work", ns, leaf.is_idle ? ns : 0,
                 leaf.use_pct};
    box.use_pct.add(0, static_cast<double>(box.idle_ns));
    boxes.push_back(std::move(box));
    outer.push_back(parent);
  }
  for (std::size_t box = boxes.size() - 1; box > 0; --box) {
    boxes[outer[box]].add(boxes[box]);
    boxes[outer[box]].inner.push_back(box);
  }
  return boxes;
}

}  // namespace

Json flame_data(const Report& report) {
  Json list = Json::array();
  if (!report.has_stacks) {
    return list;
  }
  std::vector<FlameBox> boxes = boxes_of(report);
  std::vector<std::uint64_t> sizes;
  std::ranges::transform(boxes, std::back_inserter(sizes), &FlameBox::ns);
  std::ranges::sort(sizes, std::greater());
  const std::uint64_t too_small = sizes.size() > kMaxBoxes ? sizes[kMaxBoxes] : 0;
  for (std::vector<std::pair<std::size_t, std::size_t>> todo{{0, 0}}; !todo.empty();) {
    const auto [number, depth] = todo.back();
    todo.pop_back();
    FlameBox& box = boxes[number];
    if (box.ns <= too_small || depth == kMaxFlameDepth) {
      continue;
    }
    // A use that is known for only a small part of a box would be a guess for all of it.
    const bool is_known = box.use_pct.weight >= 0.8 * static_cast<double>(box.ns);
    list.push_back({depth, box.label, box.kind, box.ns, box.idle_ns,
                    is_known ? rounded_or_null(box.use_pct.value()) : Json()});
    std::ranges::stable_sort(box.inner, {}, [&](std::size_t inner) { return boxes[inner].ns; });
    for (const std::size_t inner : box.inner) {
      todo.emplace_back(inner, depth + 1);
    }
  }
  return list;
}

}  // namespace utilyze::render
