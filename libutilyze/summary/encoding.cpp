#include "summary/encoding.h"

#include "summary/cut.h"
#include "summary/protobuf.h"
#include "summary/version_1.h"

namespace utilyze::summary {
namespace {

std::uint32_t below(std::uint32_t number, std::size_t count) {
  return number < count ? number : throw Malformed();
}

/// For a kernel or a shape, by its stored number.
std::uint32_t renumbered(std::uint32_t number, const std::vector<std::uint32_t>& numbers) {
  return number == Entry::kNone ? number : numbers[below(number, numbers.size())];
}

Profile with_breakdown(StoredProfile stored) {
  Breakdown& work = stored.work;
  Stacks& stacks = work.contexts.stacks;
  std::vector<std::uint32_t> places{0};
  for (const SourceLine& at : stored.places) {
    places.push_back(stacks.places.number_of(at));
  }
  std::vector<std::uint32_t> layers{0};
  for (const StoredLayer& layer : stored.layers) {
    layers.push_back(stacks.layers.add(
        {layers[below(layer.parent, layers.size())], layer.name, layer.class_name},
        layer.instances));
  }
  std::vector<std::uint32_t> operators{0};
  for (const Operator& call : stored.operators) {
    operators.push_back(work.contexts.operators.number_of(call));
  }
  std::vector<StackId> frames{0};
  for (const Stacks::Node& node : stored.frames) {
    frames.push_back(stacks.child(frames[below(node.parent, frames.size())],
                                  places[below(node.place, places.size())], node.is_users,
                                  layers[below(node.layer, layers.size())]));
  }
  std::vector<std::uint32_t> kernels;
  for (const KernelRecord& kernel : stored.kernels) {
    const std::uint32_t number = kernels.emplace_back(work.kernel_named(kernel.mangled_name));
    work.kernels[number] = kernel;
  }
  std::vector<std::uint32_t> shapes;
  for (const ShapeRecord& shape : stored.shapes) {
    const std::uint32_t number =
        shapes.emplace_back(work.shape_of(kernels[below(shape.kernel, kernels.size())], shape));
    work.shapes[number].add(shape);
  }
  for (const StoredEntry& entry : stored.entries) {
    work.at(renumbered(entry.kernel, kernels), renumbered(entry.shape, shapes),
            work.contexts.number_of({.stack = frames[below(entry.context, frames.size())],
                                     .call = operators[below(entry.call, operators.size())]}))
        .add(entry.measures);
  }
  return std::move(static_cast<Profile&>(stored));
}

}  // namespace

std::string encode(Profile profile) {
  cut_to_size(profile);
  StoredProfile stored;
  const Breakdown work = std::move(profile.work);
  static_cast<Profile&>(stored) = std::move(profile);
  const Stacks& stacks = work.contexts.stacks;
  stored.places.assign(stacks.places.all().begin() + 1, stacks.places.all().end());
  stored.frames.assign(stacks.nodes().begin() + 1, stacks.nodes().end());
  stored.kernels = work.kernels;
  stored.shapes = work.shapes;
  for (const Entry& entry : work.entries) {
    const Context& context = work.contexts[entry.context];
    stored.entries.push_back(
        {{entry.kernel, entry.shape, context.stack, entry.measures}, context.call});
  }
  for (std::uint32_t layer = 1; layer < stacks.layers.size(); ++layer) {
    stored.layers.push_back({stacks.layers[layer], stacks.layers.instances(layer)});
  }
  stored.operators.assign(work.contexts.operators.all().begin() + 1,
                          work.contexts.operators.all().end());
  return to_message(stored);
}

Result<Profile> decode(std::uint32_t version, std::string_view bytes, std::uint64_t max_memory,
                       const std::string& path) {
  Profile profile;
  try {
    MemoryBudget memory{max_memory};
    if (version == 1) {
      profile = from_version_1(bytes, memory);
    } else {
      StoredProfile stored;
      from_message(protozero::pbf_reader(bytes.data(), bytes.size()), stored, memory);
      profile = with_breakdown(std::move(stored));
    }
  } catch (const TooLarge&) {
    return Status::error(path + ": the summary would take more memory than its size allows");
  } catch (const Malformed&) {
    return Status::error(path + ": the summary holds a malformed value");
  } catch (const protozero::exception&) {
    return Status::error(path + ": the summary holds a malformed value");
  }
  for (ProcessRow& process : profile.processes) {
    process.path = path;
    if (process.is_incomplete) {
      profile.incomplete_paths = {path};
    }
  }
  profile.unified_memory.has_pages = false;
  return profile;
}

}  // namespace utilyze::summary
