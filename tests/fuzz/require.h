// What every fuzz target needs.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

namespace utilyze::fuzz {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Aborts unless `holds`, which makes libFuzzer keep the input.
inline void require(bool holds, std::string_view promise) {
  if (!holds) {
    std::cerr << "broken: " << promise << '\n';
    std::abort();
  }
}

}  // namespace utilyze::fuzz
