// A hash of a few words that is cheap enough to take at every launch.
#pragma once

#include <cstdint>

namespace utilyze {

/// Folds `value` into a hash. That may be a plain address, whose change must not be undone by a
/// like change of the value, so it is spread first.
constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  const auto spread = [](std::uint64_t bits) {
    bits *= 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 29U;
  };
  return spread(spread(hash) + value);
}

}  // namespace utilyze
