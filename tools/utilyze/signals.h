// Signals as events to wait for, so that no handler has to run and each command ends in order.
#pragma once

#include <csignal>
#include <initializer_list>

#include "base/file.h"

namespace utilyze::live {

struct Arrival {
  int signal = 0;  ///< 0 if the time ran out, or the other descriptor became ready.
  bool from_terminal = false;
};

class Signals {
 public:
  /// Blocks them, except those that are ignored, as under nohup. Create it before any thread.
  Signals(std::initializer_list<int> signals);

  /// Waits at most `seconds`, or for ever if that is negative.
  [[nodiscard]] Arrival wait(double seconds, int other_descriptor = -1) const;

  [[nodiscard]] int descriptor() const { return file_.descriptor(); }

  /// Restores the mask that the process had before.
  void unblock() const;
  void block() const;

 private:
  sigset_t wanted_{};
  sigset_t before_{};
  File file_;
};

/// Takes the default action of a signal, such as ending or stopping, and leaves no core file. If
/// that ends nothing, it returns the status by which a shell would report the signal.
int act_on(int signal);

}  // namespace utilyze::live
