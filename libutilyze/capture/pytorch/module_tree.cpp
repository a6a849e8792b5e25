#include "capture/pytorch/module_tree.h"

#include <ranges>
#include <string>
#include <unordered_set>
#include <vector>

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxModules = 1U << 17U;
/// So many siblings like "expert_7" are one layer too. Fewer, like "conv2", keep their names.
constexpr int kMinNamedAlike = 5;

struct FoundModule {
  std::uintptr_t address = 0;
  std::size_t parent = 0;  // Among those found.
  std::string name{};
  std::string class_name{};
  std::size_t layer = 0;
};

/// A container is never called, so its name goes before those of its children.
bool is_container(const FoundModule& found) {
  return found.class_name == "ModuleList" || found.class_name == "ModuleDict";
}

std::string without_number(const std::string& name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

void fold_names(std::span<FoundModule> siblings) {
  std::map<std::pair<std::string, std::string>, int> alike;
  for (const FoundModule& one : siblings) {
    ++alike[{without_number(one.name), one.class_name}];
  }
  for (FoundModule& one : siblings) {
    if (const std::string stem = without_number(one.name);
        stem.empty() || alike[{stem, one.class_name}] >= kMinNamedAlike) {
      one.name = stem + "*";
    }
  }
}

/// Parents come first. A module that several share keeps its shortest path.
std::vector<FoundModule> modules_under(inspect::PythonObjects& objects, std::uintptr_t root) {
  std::vector<FoundModule> found{{.address = root, .class_name = objects.class_name(root)}};
  std::unordered_set<std::uintptr_t> seen{root};
  for (std::size_t next = 0; next < found.size() && found.size() < kMaxModules; ++next) {
    const std::size_t first_child = found.size();
    for (const auto& [name, child] :
         objects.entries(objects.attribute(found[next].address, "_modules"))) {
      if (seen.insert(child).second) {
        found.push_back({child, next, objects.text(name), objects.class_name(child)});
      }
    }
    fold_names(std::span(found).subspan(first_child));
    if (next != 0 && is_container(found[next])) {
      for (FoundModule& child : std::span(found).subspan(first_child)) {
        child.parent = found[next].parent;
        child.name = found[next].name + "." + child.name;
      }
    }
  }
  return found;
}

}  // namespace

const ModuleTree::Layer* ModuleTree::intern(const Layer* parent, Location location) {
  const FrameTable::Known* known = frames_.location(std::move(location));
  return known == nullptr
             ? nullptr
             : &layers_.try_emplace({parent, known}, Layer{parent, known}).first->second;
}

void ModuleTree::read_tree(inspect::PythonObjects& objects, std::uintptr_t root) {
  std::vector<FoundModule> found = modules_under(objects, root);
  if (objects.failed()) {
    return;
  }
  std::map<std::tuple<std::size_t, std::string, std::string>, std::size_t> numbers;
  std::vector<std::uint32_t> instances(found.size());
  for (FoundModule& one : found) {
    one.layer =
        numbers.try_emplace({found[one.parent].layer, one.name, one.class_name}, numbers.size())
            .first->second;
    ++instances[one.layer];
  }
  if (modules_.size() > kMaxModules) {
    modules_.clear();
  }
  std::vector<const Layer*> layers(numbers.size());
  for (const FoundModule& one : found) {
    if (layers[one.layer] == nullptr) {
      layers[one.layer] = intern(layers[found[one.parent].layer], {.kind = FrameKind::kLayer,
                                                                   .function = one.class_name,
                                                                   .detail = one.name,
                                                                   .count = instances[one.layer]});
    }
    modules_[one.address] = {objects.type_of(one.address), layers[one.layer]};
  }
}

const ModuleTree::Layer* ModuleTree::layer_of(const inspect::PythonReader& reader,
                                              std::uintptr_t address) {
  inspect::PythonObjects objects = reader.objects();
  const std::uintptr_t type = objects.type_of(address);
  const std::scoped_lock lock(mutex_);
  const auto known = [&]() -> const Layer* {
    const auto found = modules_.find(address);
    return found != modules_.end() && found->second.type == type ? found->second.layer : nullptr;
  };
  if (known() == nullptr && objects.attribute(address, "_modules") != 0) {
    read_tree(objects, address);
  }
  return known();
}

StackId ModuleTree::push(StackId stack, const Layer* outer, const Layer& layer) {
  std::vector<const Layer*> path;
  for (const Layer* one = &layer; one != nullptr && one != outer; one = one->parent) {
    path.push_back(one);
  }
  for (const Layer* one : path | std::views::reverse) {
    stack = frames_.push(stack, *one->location);
    if (stack == 0) {
      break;
    }
  }
  return stack;
}

}  // namespace utilyze::capture
