#include "base/worker.h"

#include <pthread.h>

#include <csignal>
#include <string>
#include <thread>

#include "base/log.h"

namespace utilyze {

void Signal::raise() {
  const std::scoped_lock lock(mutex_);
  raised_ = true;
  changed_.notify_all();
}

bool Signal::raised() const {
  const std::scoped_lock lock(mutex_);
  return raised_;
}

bool Signal::wait(Clock::duration limit) const {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, limit, [this] { return raised_; });
}

Status Worker::start(const char* name, Body body) {
  auto run = [name, state = state_, body = std::move(body)]() noexcept {
    pthread_setname_np(pthread_self(), name);
    try {
      body(state->stop);
    } catch (const std::exception& error) {
      try {
        log(LogLevel::kError, std::string(name) + " stopped: " + error.what());
      } catch (...) {  // NOLINT(bugprone-empty-catch): there is no memory even to say so.
      }
    }
    state->done.raise();
  };

  // A new thread inherits its creator's mask, which is the only way to block signals from its
  // start.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Status status;
  try {
    std::thread(std::move(run)).detach();
    state_->started = true;
  } catch (const std::exception& error) {
    status = Status::error(std::string("cannot start a thread: ") + error.what());
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return status;
}

bool Worker::stop(Clock::duration limit) {
  request_stop();
  return !state_->started || state_->done.wait(limit);
}

bool poll_until(const std::function<bool()>& condition, Clock::duration limit,
                Clock::duration period) {
  const Clock::time_point deadline = Clock::now() + limit;
  while (!condition()) {
    if (Clock::now() >= deadline) {
      return false;
    }
    std::this_thread::sleep_for(period);
  }
  return true;
}

bool run_bounded(const char* name, Clock::duration limit, std::function<void()> task) {
  Worker worker;
  return worker.start(name, [task = std::move(task)](const Signal&) { task(); }).ok() &&
         worker.stop(limit);
}

}  // namespace utilyze
