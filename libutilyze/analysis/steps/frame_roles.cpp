#include "analysis/steps/frame_roles.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "report/distinct_names.h"
#include "trace/operators.h"

namespace utilyze::analysis {
namespace {

struct KnownFrame {
  std::string_view file;      ///< Part of its path.
  std::string_view function;  ///< Without its class. Empty for any.
  Activity activity;
  /// Empty for work that goes with a compilation, but is not counted as another.
  std::optional<CompilationKind> kind = CompilationKind::kCompilation;
};

constexpr auto kKnownFrames = std::to_array<KnownFrame>({
    {"torch/optim/optimizer.py", "wrapper", Activity::kOptimiser},
    {"torch/optim/", "step", Activity::kOptimiser},
    // It leaves the optimiser's step out after an overflow.
    {"amp/grad_scaler.py", "step", Activity::kOptimiser},
    {"torch/nn/init.py", "", Activity::kLoading},
    {"torch/nn/modules/module.py", "_apply", Activity::kLoading},
    {"torch/nn/modules/module.py", "load_state_dict", Activity::kLoading},
    {"torch/serialization.py", "load", Activity::kLoading},
    {"", "from_pretrained", Activity::kLoading},
    {"torch/_dynamo/convert_frame.py", "_compile", Activity::kCompiling},
    {"torch/_inductor/compile_fx.py", "_compile_fx_inner", Activity::kCompiling,
     CompilationKind::kBackward},
    {"triton_heuristics.py", "precompile", Activity::kCompiling, CompilationKind::kKernel},
    {"triton_heuristics.py", "benchmark_all_configs", Activity::kCompiling,
     CompilationKind::kAutotuning},
    {"triton_heuristics.py", "coordinate_descent_tuning", Activity::kCompiling,
     CompilationKind::kAutotuning},
    {"triton/runtime/autotuner.py", "_bench", Activity::kCompiling, CompilationKind::kAutotuning},
    {"triton/compiler/compiler.py", "compile", Activity::kCompiling, CompilationKind::kKernel},
    {"triton/runtime/build.py", "", Activity::kCompiling, std::nullopt},
    {"jax/_src/compiler.py", "", Activity::kCompiling},
    {"cupy/cuda/compiler.py", "", Activity::kCompiling, CompilationKind::kKernel},
});

std::string_view without_class(std::string_view function) {
  return function.substr(function.rfind('.') + 1);
}

KnownFrame known_frame(const SourceLine& at) {
  const auto* const known = std::ranges::find_if(kKnownFrames, [&](const KnownFrame& frame) {
    return (frame.function.empty() || frame.function == without_class(at.function)) &&
           at.file.find(frame.file) != std::string_view::npos;
  });
  return known == kKnownFrames.end() || at.file.ends_with("lr_scheduler.py")
             ? KnownFrame{"", "", Activity::kProgram}
             : *known;
}

bool is_named_like_an_evaluation(std::string_view function) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"eval", "evaluate", "evaluation", "val", "valid", "validate", "validation"});
  // Every test of pytest's begins with "test_", and runs beneath functions that end with it.
  return function == "test" ||
         std::ranges::any_of(words_of(function, [](char letter) { return letter != '_'; }),
                             [&](std::string_view word) {
                               return std::ranges::find(kWords, word) != kWords.end();
                             });
}

}  // namespace

CompilationKind compilation_kind(const SourceLine& at) {
  return known_frame(at).kind.value_or(CompilationKind::kKernel);
}

StackRole StackRole::within(const SourceLine& at, StackId stack) const {
  const std::string_view function = without_class(at.function);
  const KnownFrame known = known_frame(at);
  const Activity named = known.activity;
  StackRole role = *this;
  role.in_generated = in_generated || is_inductors_file(at.file);
  role.loads_data = loads_data || at.file.ends_with("torch/utils/data/dataloader.py");
  role.awaits_backward = awaits_backward || at.file.ends_with("torch/autograd/__init__.py");
  role.near_update =
      at.file.find("torch/optim/") != std::string::npos || function == "zero_grad" ||
      at.file.ends_with("nn/utils/clip_grad.py") ||
      (near_update && function.find("closure") == std::string_view::npos && function != "forward");
  role.compiler = compiler == 0 && named == Activity::kCompiling && known.kind ? stack : compiler;
  if (named == Activity::kCompiling ||
      (named != Activity::kProgram && !in_model && activity == Activity::kProgram)) {
    role.activity = named;
    role.in_update = in_update || named == Activity::kOptimiser;
    return role;
  }
  // Lightning and L-BFGS run the model from within the optimiser's step.
  if (activity == Activity::kOptimiser && !in_generated &&
      (function.find("closure") != std::string_view::npos || function == "forward")) {
    role.activity = Activity::kProgram;
  }
  if (role.activity == Activity::kProgram && !in_model && !in_generated) {
    role.position = stack;
    role.in_model = function == "forward";
    role.in_generate = in_generate || function == "generate";
    role.in_decoder = in_decoder || at.file.ends_with("transformers/generation/utils.py");
    role.in_evaluation = in_evaluation || is_named_like_an_evaluation(function);
  }
  return role;
}

}  // namespace utilyze::analysis
