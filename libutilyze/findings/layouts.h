// Finds convolutions that would be faster with their channels last.
#pragma once

#include <vector>

#include "report/kernel_kind.h"
#include "report/report.h"

namespace utilyze {

struct Convolution {
  /// 2 for an image, and where it is not known. 0 if the work is no convolution's.
  std::size_t sides = 0;
  /// Its groups have a width that is no power of two. cuDNN converts these in any layout.
  bool has_odd_groups = false;
};

Convolution convolution_of(const Contexts& contexts, const Entry& entry);

/// Gives the kernels that channels_last would remove or speed up their `savings.layout`.
void blame_layouts(Breakdown& work, const std::vector<KernelKind>& kinds);

}  // namespace utilyze
