#include "profile/source_line.h"

#include <algorithm>
#include <array>

namespace utilyze {

std::size_t packages_folder(std::string_view path) {
  const std::size_t site = path.rfind("site-packages/");
  return site != std::string_view::npos ? site : path.rfind("dist-packages/");
}

std::string_view package_of(std::string_view path) {
  const std::size_t folder = packages_folder(path);
  path = folder == std::string_view::npos ? "" : path.substr(path.find('/', folder) + 1);
  return path.substr(0, path.find_first_of("/."));
}

bool is_wrapper(std::string_view function) {
  constexpr auto kWrappers = std::to_array<std::string_view>(
      {"__call__", "wrapper", "wrapped", "inner", "decorate_context", "convert", "apply"});
  const std::string_view name = function.substr(function.rfind('.') + 1);
  return name.starts_with('<') || std::ranges::find(kWrappers, name) != kWrappers.end();
}

// PyTorch's own traces give a library's files from its package on.
bool is_library_function(const SourceLine& at) {
  constexpr auto kFrameworks = std::to_array<std::string_view>(
      {"", "torch", "triton", "jax", "cupy", "IPython", "ipykernel"});
  const std::size_t slash = at.file.find('/');
  const std::string_view package = slash == 0 || slash == std::string::npos
                                       ? package_of(at.file)
                                       : std::string_view(at.file).substr(0, slash);
  return at.file.ends_with(".py") && std::ranges::find(kFrameworks, package) == kFrameworks.end() &&
         !is_wrapper(at.function) && at.function.find("<locals>") == std::string::npos;
}

}  // namespace utilyze
