#pragma once

#include <string>
#include <string_view>

namespace utilyze::gate {

/// A kernel's name without the hashes that nvcc gives to what is local to a file, which change with
/// its path and contents.
std::string stable_name(std::string_view name);

}  // namespace utilyze::gate
