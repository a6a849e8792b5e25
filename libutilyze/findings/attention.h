// Finds attention that a program computes with separate products and a softmax.
#pragma once

#include <vector>

#include "profile/breakdown.h"
#include "report/kernel_kind.h"

namespace utilyze {

/// The lines of one function from the first product to the second.
struct EagerAttention {
  SourceLine first{};
  std::uint32_t last_line = 0;
  std::vector<std::size_t> entries{};  ///< All its work, backward and recomputed too.
};

/// `kinds` are those of the breakdown's kernels.
std::vector<EagerAttention> find_eager_attention(const Breakdown& work,
                                                 const std::vector<KernelKind>& kinds);

}  // namespace utilyze
