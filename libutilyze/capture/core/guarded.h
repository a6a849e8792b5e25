// What every call from the host into the library goes through.
#pragma once

#include <cerrno>

namespace utilyze::capture {

/// Keeps errno and exceptions from the host.
template <class Action>
void guarded(const Action& action) noexcept {
  const int saved_errno = errno;
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory; the host must go on.
  }
  errno = saved_errno;
}

}  // namespace utilyze::capture
