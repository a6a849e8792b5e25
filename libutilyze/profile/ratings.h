// What data sheets give as a GPU's peaks.
#pragma once

#include <optional>
#include <string_view>

namespace utilyze {

/// In MHz; empty for a model that is not listed. It can be lower than the clock at which the GPU
/// runs.
std::optional<double> rated_tensor_mhz(std::string_view gpu_name);

/// Each is empty for a model that is not listed.
struct Peaks {
  std::optional<double> flops_per_ns{};  ///< Of dense products of 16-bit numbers.
  std::optional<double> bytes_per_ns{};
};

Peaks rated_peaks(std::string_view gpu_name);

}  // namespace utilyze
