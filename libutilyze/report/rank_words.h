// How tables and findings name ranks, and why they are late.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace utilyze {

/// "1, 4-7". With `most`, any further intervals are left out.
std::string as_intervals(const std::vector<std::uint32_t>& ascending, std::size_t most = SIZE_MAX);

/// "rank 1", "ranks 1, 4-7", or the same of GPUs.
std::string ranks_in_words(const Report& report, const std::vector<std::uint32_t>& ascending);

/// A few words, for a table.
std::string_view cause_in_words(LateCause cause);

/// "all_reduce of 4.00 MiB".
std::string call_in_words(CollectiveOperation operation, std::optional<std::uint64_t> size);

}  // namespace utilyze
