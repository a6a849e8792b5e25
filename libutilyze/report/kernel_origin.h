// Tells the user's kernels from libraries', by where they come from.
#pragma once

#include <string_view>

#include "profile/breakdown.h"
#include "report/code_owner.h"

namespace utilyze {

/// `stack` is one that launched it, or 0.
KernelOrigin origin_of(const Shape& shape, const Stacks& stacks, StackId stack,
                       const CodeOwner& owner);

/// The one that it has stored, or else by its name.
KernelOrigin origin_of(const KernelRecord& kernel);

}  // namespace utilyze
