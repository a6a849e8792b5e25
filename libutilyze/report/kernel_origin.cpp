#include "report/kernel_origin.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "report/kernel_kind.h"
#include "trace/operators.h"

namespace utilyze {
namespace {

// The names that libraries keep for themselves. Such kernels get into the user's own binary through
// headers, static linking or a compiler that runs at run time.
constexpr auto kReservedNamespaces = std::to_array<std::string_view>(
    {"at", "at_cuda_detail", "c10", "cub", "thrust", "cutlass", "cudnn", "cublasLt", "cusparse"});
constexpr auto kReservedStarts = std::to_array<std::string_view>(
    {"nccl", "nvjet_", "cutlass3x_", "cudnn_generated", "cupy_", "cupyx_", "gemv2N_", "gemv2T_",
     "gemmk1_", "gemmSN_", "splitKreduce_"});
/// cuBLAS and cuDNN begin with the chip, in names that are not mangled.
constexpr auto kChips =
    std::to_array<std::string_view>({"maxwell_", "volta_", "turing_", "ampere_", "sm70_", "sm75_",
                                     "sm80_", "sm86_", "sm89_", "sm90_", "sm100_", "sm120_"});

/// Packages that compile and launch kernels for whoever calls them.
constexpr auto kJitPackages = std::to_array<std::string_view>(
    {"triton", "cupy", "cupy_backends", "pycuda", "cuda", "numba", "numba_cuda", "warp", "tilelang",
     "tvm_ffi", "nvidia_cutlass_dsl"});

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Demangling would cost more than all else, and only the start of a name matters here.
struct Name {
  /// `name` is as recorded or demangled.
  explicit Name(std::string_view name) {
    constexpr std::string_view kReturnType = "void ";
    if (name.starts_with("_Z")) {
      is_in_namespace = name.starts_with("_ZN");
      name.remove_prefix(std::min(name.find_first_of("123456789"), name.size()));
      std::size_t length = 0;
      name.remove_prefix(std::from_chars(name.begin(), name.end(), length).ptr - name.begin());
      first = name.substr(0, length);
    } else {
      name.remove_prefix(name.starts_with(kReturnType) ? kReturnType.size() : 0);
      first = name.substr(0, name.find_first_of(":<("));
      is_in_namespace = name.substr(first.size()).starts_with(':');
    }
    rest = name.substr(first.size());
  }

  [[nodiscard]] bool is_reserved() const {
    const auto begins = [this](std::string_view word) { return first.starts_with(word); };
    if (is_in_namespace) {
      return std::ranges::count(kReservedNamespaces, first) != 0;
    }
    return std::ranges::any_of(kReservedStarts, begins) ||
           (rest.empty() && (std::ranges::any_of(kChips, begins) || kind_of(first).generated));
  }

  [[nodiscard]] bool only_calls_a_functor() const {
    return (first == "cub" || first == "thrust") &&
           (holds(rest, "transform_kernel") || holds(rest, "8for_each") ||
            holds(rest, "parallel_for"));
  }

  std::string_view first;  ///< Its outermost namespace, or else the function.
  std::string_view rest;
  bool is_in_namespace = false;
};

// PyTorch's own traces give a library's files from its package on.
bool is_tritons(std::string_view file) {
  return package_of(file) == "triton" || file.starts_with("triton/") ||
         holds(file, "__triton_launcher") || holds(file, "/.triton/");
}

bool is_launchers(std::string_view file) {
  return is_tritons(file) || std::ranges::count(kJitPackages, package_of(file)) != 0 ||
         holds(file, "/libffi") || holds(file, "/_ctypes.");
}

/// torch.compile launches the user's Triton kernels beside its own, which have reserved names.
bool is_inductors(std::string_view file) {
  return holds(file, "torch/_inductor/runtime/") || is_inductors_file(file);
}

KernelOrigin of_caller(bool is_users, bool is_triton) {
  if (!is_users) {
    return KernelOrigin::kLibrary;
  }
  return is_triton ? KernelOrigin::kTriton : KernelOrigin::kCuda;
}

// A C++ function outside any namespace may be called whatever its author likes, so only its types
// tell.
KernelOrigin origin_by_name(std::string_view mangled_name) {
  const Name name(mangled_name);
  const bool is_free = !name.is_in_namespace && !name.rest.empty();
  return name.is_reserved() || kind_of(is_free ? name.rest : mangled_name).library
             ? KernelOrigin::kLibrary
             : KernelOrigin::kUnknown;
}

// A native stack has the binary, within CUDA's runtime and nvcc's stubs. JAX launches only what it
// has compiled.
std::optional<KernelOrigin> origin_by_stack(const Stacks& stacks, StackId stack) {
  for (; stack != 0; stack = stacks.node(stack).parent) {
    const std::string& file = stacks.frame(stack).file;
    if (file.empty() || file.ends_with(".py") || file.starts_with('<')) {
      return package_of(file) == "jax" ? std::optional(KernelOrigin::kLibrary) : std::nullopt;
    }
    if (const bool is_users = stacks.node(stack).is_users;
        is_users || (holds(file, ".so") && !holds(file, "libcudart"))) {
      return of_caller(is_users, false);
    }
  }
  return std::nullopt;
}

}  // namespace

KernelOrigin origin_of(const KernelRecord& kernel) {
  return kernel.origin ? *kernel.origin : origin_by_name(kernel.mangled_name);
}

KernelOrigin origin_of(const Shape& shape, const Stacks& stacks, StackId stack,
                       const CodeOwner& owner) {
  if (const Name name(shape.name); name.is_reserved()) {
    return of_caller(name.only_calls_a_functor() && owner.is_users(shape.binary), false);
  }
  bool is_triton = is_tritons(shape.binary);
  bool is_launched_for_caller = is_launchers(shape.binary);
  // Inductor compiles the function that calls Triton's launcher from text.
  const auto launches = [&](StackId frame) {
    const std::string& file = stacks.frame(frame).file;
    return is_launchers(file) || (file == "<string>" && stacks.frame(frame).function == "launcher");
  };
  for (; stack != 0 && launches(stack); stack = stacks.node(stack).parent) {
    is_triton = is_triton || is_tritons(stacks.frame(stack).file);
    is_launched_for_caller = is_launched_for_caller || shape.binary.empty();
  }
  const std::string& caller = stacks.frame(stack).file;
  // A C++ function's name is mangled, and Triton's is not.
  if (is_inductors(caller) && !shape.name.starts_with("_Z") &&
      (is_triton || shape.binary.empty() || holds(shape.binary, "libtorch_python"))) {
    return KernelOrigin::kTriton;
  }
  if (is_launched_for_caller) {
    return caller.empty() ? KernelOrigin::kUnknown
                          : of_caller(stacks.node(stack).is_users, is_triton);
  }
  if (!shape.binary.empty()) {
    return of_caller(owner.is_users(shape.binary), false);
  }
  const std::optional<KernelOrigin> by_stack = origin_by_stack(stacks, stack);
  return by_stack ? *by_stack : origin_by_name(shape.name);
}

}  // namespace utilyze
