// Numbers as people read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/report.h"

namespace utilyze::render {

/// Three digits and a unit: "850ns", "12.3us", "1.00s".
std::string duration(std::uint64_t nanoseconds);

/// In powers of 1024: "512 B", "6.25 MiB".
std::string bytes(std::uint64_t count);

/// With commas: "1,234,567".
std::string grouped(std::uint64_t count);

/// One decimal, but never "0.0" for something above zero.
std::string percent(double pct);

/// "=49.9" exact, "50±1" sampled, "≤50" bound, "-" unknown.
std::string marked(const std::optional<analysis::Value>& value);

}  // namespace utilyze::render
