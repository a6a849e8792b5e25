#pragma once

#include <random>
#include <string>

namespace utilyze {

/// Twelve hexadecimal digits, for a name that no other process has.
inline std::string random_name() {
  std::random_device source;
  std::string name(12, '0');
  for (char& digit : name) {
    digit = "0123456789abcdef"[source() % 16];
  }
  return name;
}

}  // namespace utilyze
