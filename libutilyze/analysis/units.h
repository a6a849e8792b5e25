// Numbers as people read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/report.h"

namespace utilyze::analysis {

/// Three digits and a unit: "850ns", "12.3us", "1.00s".
std::string duration(std::uint64_t nanoseconds);

/// In powers of 1024: "512 B", "6.25 MiB".
std::string bytes(std::uint64_t count);

/// With commas: "1,234,567".
std::string grouped(std::uint64_t count);

/// "1 gap", "1,234 gaps".
std::string counted(std::uint64_t count, const std::string& noun);

/// One decimal, but never "0.0" for something above zero.
std::string percent(double pct);

/// "=49.9" exact, "50±1" sampled, "≤50" bound, "-" unknown.
std::string marked(const std::optional<Value>& value);

/// "host to device" for "host_to_device".
std::string spaced(std::string_view name);

/// The nearest whole number that there is; 0 for anything below that.
std::uint64_t whole(double value);

/// In percent; 0 of nothing.
template <class Part, class All>
double share(Part part, All all) {
  return all > 0 ? 100 * static_cast<double>(part) / static_cast<double>(all) : 0;
}

}  // namespace utilyze::analysis
