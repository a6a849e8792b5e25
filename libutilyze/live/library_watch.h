// What libutilyze is doing in another process, told from the names of that process's threads.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/worker.h"

namespace utilyze::live {

/// Neither holds of a process that stands by.
struct LibraryState {
  bool records = false;         ///< It writes a trace, if only in bursts.
  bool wants_counters = false;  ///< It holds them or waits for them, itself or through its sampler.
};

/// Cheap enough to ask ten times a second about a process with hundreds of threads.
class LibraryWatch {
 public:
  explicit LibraryWatch(std::uint32_t pid) : pid_(pid) {}

  LibraryState look();

  [[nodiscard]] bool may_be_loaded() const { return may_be_loaded_; }

 private:
  struct Thread {
    Clock::time_point first_seen;
    bool is_settled = false;  // It is the program's own, so its name need not be read again.
  };

  std::uint32_t pid_;
  bool may_be_loaded_ = true;
  bool was_seen_ = false;
  std::map<std::string, Thread> threads_;
};

}  // namespace utilyze::live
