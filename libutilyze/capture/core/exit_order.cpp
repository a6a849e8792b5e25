#include "capture/core/exit_order.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include "base/pinned.h"

namespace utilyze::capture {
namespace {

std::atomic<void (*)()> g_handler = nullptr;

class ThreadExitActions : Pinned {
 public:
  ~ThreadExitActions() {
    for (const auto& action : actions) {
      if (getpid() == pid_) {
        action();
      }
    }
  }

  std::vector<std::function<void()>> actions;

 private:
  pid_t pid_ = getpid();
};

}  // namespace

void set_exit_handler(void (*handler)()) { g_handler = handler; }

void renew_exit_handler() {
  if (auto* handler = g_handler.load()) {
    static_cast<void>(std::atexit(handler));
  }
}

void before_this_thread_exits(std::function<void()> action) {
  thread_local ThreadExitActions on_exit;
  on_exit.actions.push_back(std::move(action));
}

}  // namespace utilyze::capture
