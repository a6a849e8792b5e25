// Tells the user's own code from libraries', by its path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace utilyze {

class CodeOwner {
 public:
  /// `own` is a list of patterns for further files that count as the user's.
  explicit CodeOwner(std::string_view own);

  /// For a source file or a binary.
  [[nodiscard]] bool is_users(std::string_view path) const;

  /// Whether the user has asked for this file.
  [[nodiscard]] bool is_claimed(std::string_view path) const;

 private:
  std::vector<std::string> patterns_;
};

/// Whether the function is part of CUDA's runtime or of what nvcc generates for a launch. Both are
/// linked into the user's binary.
bool is_cuda_glue(std::string_view function);

}  // namespace utilyze
