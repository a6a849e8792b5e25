#include "utilyze/signals.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cmath>

namespace utilyze::live {

Signals::Signals(std::initializer_list<int> signals) {
  sigemptyset(&wanted_);
  for (const int signal : signals) {
    if (struct sigaction action{};
        sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      sigaddset(&wanted_, signal);
    }
  }
  file_ = File(signalfd(-1, &wanted_, SFD_CLOEXEC | SFD_NONBLOCK));
  pthread_sigmask(SIG_BLOCK, file_.descriptor() >= 0 ? &wanted_ : nullptr, &before_);
}

Arrival Signals::wait(double seconds, int other_descriptor) const {
  std::array<pollfd, 2> watched{{{descriptor(), POLLIN, 0}, {other_descriptor, POLLIN, 0}}};
  poll(watched.data(), watched.size(),
       seconds < 0 ? -1 : static_cast<int>(std::ceil(seconds * 1000)));
  if (signalfd_siginfo info{}; read(descriptor(), &info, sizeof info) == sizeof info) {
    return {static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
  }
  // A terminal can go away without a signal, as when it was never the controlling one.
  return {(watched[1].revents & (POLLHUP | POLLERR)) != 0 ? SIGHUP : 0, false};
}

void Signals::unblock() const { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void Signals::block() const { pthread_sigmask(SIG_BLOCK, &wanted_, nullptr); }

int act_on(int signal) {
  if (signal != SIGTSTP) {
    prctl(PR_SET_DUMPABLE, 0);
  }
  sigset_t one;
  sigset_t before;
  sigemptyset(&one);
  sigaddset(&one, signal);
  static_cast<void>(std::signal(signal, SIG_DFL));
  pthread_sigmask(SIG_UNBLOCK, &one, &before);
  static_cast<void>(std::raise(signal));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return 128 + signal;
}

}  // namespace utilyze::live
