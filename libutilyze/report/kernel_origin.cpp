#include "report/kernel_origin.h"

#include <algorithm>
#include <array>

#include "report/demangle.h"
#include "report/kernel_kind.h"
#include "trace/operators.h"

namespace utilyze {
namespace {

/// How the names begin that libraries keep for themselves. These get into the user's own binary
/// through headers, static linking or a compiler that runs at run time.
constexpr auto kReservedNames = std::to_array<std::string_view>(
    {"at::", "c10::", "cub::", "thrust::", "cutlass::", "cudnn::", "cublas", "cusparse", "cufft",
     "curand", "nccl", "nvjet_", "cutlass_", "cutlass3x", "cudnn_", "cupy_", "cupyx_", "gemv2",
     "gemvx", "internal::gemvx", "gemmk1_", "gemmSN_", "splitKreduce", "maxwell_", "volta_",
     "turing_", "ampere_", "hopper_", "sm70_", "sm75_", "sm80_", "sm86_", "sm89_", "sm90_", "sm100_",
     "sm120_"});

/// Packages that compile and launch kernels for whoever calls them.
constexpr auto kJitPackages = std::to_array<std::string_view>(
    {"triton", "cupy", "cupy_backends", "pycuda", "cuda", "numba", "numba_cuda", "warp", "tilelang",
     "tvm_ffi", "nvidia_cutlass_dsl"});

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool has_reserved_name(std::string_view mangled_name) {
  constexpr std::string_view kReturnType = "void ";
  std::string name = demangle(std::string(mangled_name));
  name.erase(0, name.starts_with(kReturnType) ? kReturnType.size() : 0);
  return kind_of(mangled_name).generated ||
         std::ranges::any_of(kReservedNames,
                             [&](std::string_view word) { return name.starts_with(word); });
}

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
  return holds(file, "torch/_inductor/runtime/") ||
         is_inductors_file(file);
}

KernelOrigin of_caller(bool is_users, bool is_triton) {
  if (!is_users) {
    return KernelOrigin::kLibrary;
  }
  return is_triton ? KernelOrigin::kTriton : KernelOrigin::kCuda;
}

// A function outside any namespace may be called whatever its author likes, so only its types tell.
KernelOrigin origin_by_name(std::string_view mangled_name) {
  const std::string name = demangle(std::string(mangled_name));
  const std::size_t types = std::min(name.find_first_of("<("), name.size());
  const std::size_t from = holds(name.substr(0, types), "::") ? 0 : types;
  return has_reserved_name(mangled_name) || kind_of(name.substr(from)).library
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
  if (has_reserved_name(shape.name)) {
    return KernelOrigin::kLibrary;
  }
  bool is_triton = is_tritons(shape.binary);
  bool is_launched_for_caller = is_launchers(shape.binary);
  for (; stack != 0 && is_launchers(stacks.frame(stack).file); stack = stacks.node(stack).parent) {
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
