#pragma once

#include <cstdint>

__device__ inline std::uint64_t device_nanoseconds() {
  std::uint64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

/// Keeps the calling thread resident, with no memory traffic. It naps between looks at the clock,
/// so that a full SM's warps all start at once instead of starving each other of issue slots.
__device__ inline void spin(std::uint64_t nanoseconds) {
  const std::uint64_t end = device_nanoseconds() + nanoseconds;
  while (device_nanoseconds() < end) {
    __nanosleep(200);
  }
}
