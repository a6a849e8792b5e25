#pragma once

#include <string>
#include <string_view>

namespace utilyze {

/// A demangled kernel name without return type, namespaces, template arguments and parameters. The
/// generic launchers of PyTorch, CUTLASS and the like are named after what they run instead:
/// "GeluCUDAKernelImpl (elementwise)".
std::string short_name(std::string_view demangled);

/// A short name, cut so that it fits on a line with other words.
std::string in_a_sentence(std::string_view short_name);

}  // namespace utilyze
