// What a frame's file and function tell of the work that is launched beneath it.
#pragma once

#include <cstdint>

#include "profile/contexts.h"
#include "profile/device.h"

namespace utilyze::analysis {

enum class Activity : std::uint8_t {
  kProgram,
  kBackward,
  kOptimiser,
  kLoading,    ///< Initialising, loading or moving a model's weights.
  kCompiling,  ///< Or autotuning.
};

/// What a frame passes on to those within it.
struct StackRole {
  /// The role of `stack`, which is this one's stack with the frame `at` inside.
  [[nodiscard]] StackRole within(const SourceLine& at, StackId stack) const;

  Activity activity = Activity::kProgram;
  /// The stack without the frames whose loops are not the program's: those of a model's layers, an
  /// optimiser, a loader of weights or a compiler.
  StackId position = 0;
  bool in_model = false;         ///< The position is a line of the outermost model's forward().
  bool in_update = false;        ///< An optimiser's step is under way, though it may run a closure.
  bool in_generate = false;      ///< A function of that name is running.
  bool in_evaluation = false;    ///< So is one that is named like an evaluation.
  bool in_decoder = false;       ///< So is a library's search for tokens.
  bool in_generated = false;     ///< So is TorchInductor's code, whose lines come in any order.
  bool loads_data = false;       ///< So is one of PyTorch's DataLoaders.
  bool awaits_backward = false;  ///< So is a call of autograd's engine.
  bool near_update = false;      ///< So is code that runs once for each of an optimiser's steps.
  StackId compiler = 0;          ///< The outermost frame that compiles or autotunes.
};

/// What the frame at which compiling begins does. It is neither a recompilation nor a graph break.
CompilationKind compilation_kind(const SourceLine& at);

}  // namespace utilyze::analysis
