#include "report/code_owner.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/wildcard.h"
#include "profile/source_line.h"
#include "trace/operators.h"

namespace utilyze {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

template <std::size_t N>
using Texts = std::array<std::string_view, N>;

constexpr Texts<9> kSystemFolders{
    "/usr/lib/",       "/usr/lib64/", "/usr/include/", "/usr/local/lib/", "/usr/local/include/",
    "/usr/local/cuda", "/lib/",       "/lib64/",       "/opt/nvidia/"};

/// Headers that are compiled into the user's binary, and code that tools generate or download.
constexpr Texts<14> kLibraryParts{
    "/include/c++/",     "-linux/include/",       "/include/crt/",         "/include/cccl/",
    "/include/thrust/",  "/include/cub/",         "/include/cuda_runtime", "tmpxft_",
    ".cudafe1.",         "torchinductor_",        "/torch_compile_cache/", "/.triton/",
    "/triton/language/", "/transformers_modules/"};

/// Shared libraries that are the system's wherever they are installed.
constexpr Texts<19> kSystemLibraries{
    "libc.",     "libc-",     "libpthread", "libstdc++", "libgomp",   "libomp",      "libpython",
    "libcudart", "libcublas", "libcudnn",   "libcufft",  "libcurand", "libcusolver", "libcusparse",
    "libnccl",   "libnv",     "libmpi",     "libtorch",  "libc10"};

/// What is typed into an interpreter has no file, but is the user's.
constexpr Texts<5> kPrompts{"<stdin>", "<console>", "<ipython-input", "<python-input", "<timed "};

template <std::size_t N>
bool starts_with_any(std::string_view text, const Texts<N>& words) {
  return std::ranges::any_of(words,
                             [text](std::string_view word) { return text.starts_with(word); });
}

/// Where "python3.12/" begins in ".../lib/python3.12/...".
std::size_t standard_library(std::string_view path) {
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    if (const std::size_t at = path.rfind(folder); at != kNowhere) {
      const std::size_t end = path.find_first_not_of("0123456789.t", at + folder.size());
      if (end != kNowhere && (path[end] == '/' || path.substr(end).starts_with("zip/"))) {
        return path.find("python3", at);
      }
    }
  }
  return kNowhere;
}

bool is_librarys(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (path.empty() || path.starts_with('<')) {
    return !starts_with_any(path, kPrompts);
  }
  const bool is_interpreter =
      name.starts_with("python") && name.find_first_not_of("0123456789.t", 6) == kNowhere;
  return packages_folder(path) != kNowhere || standard_library(path) != kNowhere ||
         starts_with_any(path, kSystemFolders) || is_inductors_file(name) || is_interpreter ||
         (name.find(".so") != kNowhere && starts_with_any(name, kSystemLibraries)) ||
         std::ranges::any_of(kLibraryParts,
                             [path](std::string_view part) { return path.find(part) != kNowhere; });
}

}  // namespace

CodeOwner::CodeOwner(std::string_view own) : patterns_(patterns_in(own)) {}

// An environment is often named after a package, so a plain word is not looked for in its path.
bool CodeOwner::is_claimed(std::string_view path) const {
  std::size_t within = packages_folder(path);
  within = within != kNowhere ? within : standard_library(path);
  return !path.empty() && std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    const bool is_word = pattern.find('/') == kNowhere;
    return matches(pattern, is_word && within != kNowhere ? path.substr(within) : path);
  });
}

bool CodeOwner::is_users(std::string_view path) const {
  return !is_librarys(path) || is_claimed(path);
}

bool is_cuda_glue(std::string_view function) {
  constexpr Texts<5> kPrefixes{"__device_stub_", "__wrapper__device_stub_", "__cuda",
                               "libcudart_static", "cudart::"};
  const bool is_runtime_call = function.size() > 4 && function.starts_with("cuda") &&
                               std::isupper(static_cast<unsigned char>(function[4])) != 0;
  return is_runtime_call || function == "_start" || starts_with_any(function, kPrefixes);
}

}  // namespace utilyze
