#include "trace/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace utilyze::trace {

std::string demangle(const std::string& name) {
  // Without the prefix, a kernel called "f" would be read as the type float.
  if (!name.starts_with("_Z") || name.find('\0') != std::string::npos) {
    return name;
  }
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

}  // namespace utilyze::trace
