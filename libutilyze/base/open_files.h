// The limit on this process's open files.
#pragma once

#include <sys/resource.h>

namespace utilyze {

/// As far as the system allows. A program that is started afterwards would inherit it.
inline void raise_limit_on_open_files() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace utilyze
