// Names the torch.nn.Module that a frame calls, by its place in its model.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>

#include "capture/core/frame_table.h"
#include "inspect/python_reader.h"

namespace utilyze::capture {

/// A model's tree is read once, when its outermost module is first called. Numbered siblings of one
/// class become one layer, so all of a model's blocks share their stacks. Thread-safe.
class ModuleTree {
 public:
  struct Layer {
    const Layer* parent = nullptr;
    const FrameTable::Known* location = nullptr;
  };

  explicit ModuleTree(FrameTable& frames) : frames_(frames) {}

  /// Whether the frame's first argument is a module that is being called.
  static bool calls_module(const Location& frame) {
    return frame.function.ends_with("_wrapped_call_impl") &&
           frame.file.ends_with("nn/modules/module.py");
  }

  /// Null if the object at that address cannot be read as a module.
  const Layer* layer_of(const inspect::PythonReader& reader, std::uintptr_t address);

  /// Adds the layers from below `outer` down to `layer`, or all from its root if `outer` is not one
  /// of those around it.
  StackId push(StackId stack, const Layer* outer, const Layer& layer);

 private:
  struct Module {
    std::uintptr_t type = 0;  // Another object may take the address of one that was freed.
    const Layer* layer = nullptr;
  };

  void read_tree(inspect::PythonObjects& objects, std::uintptr_t root);
  const Layer* intern(const Layer* parent, Location location);

  FrameTable& frames_;
  std::mutex mutex_;  // The frame table's is taken within it.
  std::unordered_map<std::uintptr_t, Module> modules_;
  std::map<std::pair<const Layer*, const FrameTable::Known*>, Layer> layers_;
};

}  // namespace utilyze::capture
