// With thousands of kernels in no fixed order, the analysis mostly waits for memory.
#pragma once

namespace utilyze::analysis {

/// For an object of up to two cache lines.
template <class Object>
void prefetch_all(const Object& object) {
  __builtin_prefetch(&object);
  __builtin_prefetch(reinterpret_cast<const char*>(&object + 1) - 1);
}

}  // namespace utilyze::analysis
