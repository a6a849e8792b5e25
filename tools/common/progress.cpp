#include "common/progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "common/messages.h"

namespace utilyze::render {
namespace {

constexpr std::chrono::milliseconds kQuiet{700};
constexpr std::chrono::milliseconds kPeriod{200};

}  // namespace

Progress::Progress() : Progress(isatty(STDERR_FILENO) != 0 ? &std::cerr : nullptr) {}

Progress::Progress(std::ostream* terminal, Clock::time_point now)
    : terminal_(terminal), next_(now + kQuiet) {}

Progress::~Progress() {
  if (shown_) {
    *terminal_ << "\r\x1b[K" << std::flush;
  }
}

void Progress::update(double share, Clock::time_point now) {
  if (terminal_ != nullptr && now >= next_) {
    *terminal_ << '\r' << program_name() << ": reading, "
               << static_cast<int>(100 * std::clamp(share, 0.0, 1.0)) << '%' << std::flush;
    next_ = now + kPeriod;
    shown_ = true;
  }
}

}  // namespace utilyze::render
