// What the findings leave unsaid about kernels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "report/report.h"

namespace utilyze {

/// The kernel with the most time after start-up. Null unless it is the user's own, or has a share
/// that is worth a finding.
const KernelRow* largest_kernel(const Report& report);

/// Whether that saving is a good part of one of the user's own kernels. Its author wants to know,
/// even if a benchmark spends most of its time compiling.
bool slows_own_kernel(const Report& report, double PotentialSavings::* saving);

/// What is known of the largest kernel, if no finding names it.
std::string words_on_largest_kernel(const Report& report);

/// Which kernels were passed over in the search for a cause in their code that takes those
/// counters. Empty if they have little of the time.
std::string kernels_not_checked(const Report& report, std::span<const std::string_view> counters,
                                bool takes_local_bytes);

}  // namespace utilyze
