// Adds up the samples of threads, by the threads' names.
#pragma once

#include <map>
#include <string>

#include "profile/profile.h"

namespace utilyze::analysis {

class ThreadSums {
 public:
  struct Sum {
    ThreadRow row;
    StackSums by_stack;
    std::uint64_t launching_ns = 0;
  };

  /// Counts one more thread of that name. The result lasts as long as this object.
  Sum& add_thread(std::string_view name);
  static void add(Sum& sum, const ThreadSample& sample, std::uint64_t ns, StackId stack,
                  bool knows_gil);

  /// Once the profile has all its idle time.
  void finish(Profile& profile);

 private:
  std::map<std::string, Sum> sums_;
};

}  // namespace utilyze::analysis
