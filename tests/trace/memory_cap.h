// For tests that a hostile file is refused before it is unpacked.
#pragma once

#include <sys/resource.h>

namespace utilyze::test {

/// In a child process: from now on, an allocation beyond 192 MiB in all fails. Does nothing under a
/// sanitizer, which has already reserved terabytes of addresses.
inline void cap_memory() {
#ifndef UTILYZE_SANITIZED
  constexpr rlimit kCap{192U << 20U, 192U << 20U};
  setrlimit(RLIMIT_AS, &kCap);
#endif
}

}  // namespace utilyze::test
