// A line on standard error that says how far a long read has got.
#pragma once

#include <chrono>
#include <ostream>

#include "base/pinned.h"

namespace utilyze::render {

/// Says nothing for the first moments, and wipes its line when it is destroyed.
class Progress : Pinned {
 public:
  using Clock = std::chrono::steady_clock;

  /// On standard error, if that is a terminal.
  Progress();
  /// `terminal` is null if there is none to write to.
  explicit Progress(std::ostream* terminal, Clock::time_point now = Clock::now());
  ~Progress();

  void update(double share, Clock::time_point now = Clock::now());

 private:
  std::ostream* terminal_;
  Clock::time_point next_;
  bool shown_ = false;
};

}  // namespace utilyze::render
