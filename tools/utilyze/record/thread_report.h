// Says where the threads of processes are that did no GPU work, and which of them differ.
#pragma once

#include <span>
#include <string>

#include "utilyze/record/asked_process.h"

namespace utilyze::live {

/// `own` is as for the report: patterns for further code that counts as the user's.
std::string describe_threads(std::span<const AskedProcess* const> idle, const std::string& own);

}  // namespace utilyze::live
