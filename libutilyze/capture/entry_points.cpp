// All that libutilyze.so exports. Whichever is called first begins the session.
#include <utilyze/utilyze.h>

#include <atomic>
#include <cerrno>
#include <mutex>

#include "capture/session.h"

namespace {

using utilyze::capture::Session;

std::atomic<Session*> g_session = nullptr;
std::atomic<bool> g_begun = false;
std::atomic<bool> g_cuda_started = false;

void finish_at_exit() noexcept {
  try {
    if (Session* current = g_session) {
      current->finish();
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory; the trace is then cut off.
  }
}

Session* session() {
  // Beginning calls CUPTI, which may start CUDA, which calls us: hence a recursive lock. Another
  // thread may hold the driver's lock while it waits here: hence a timed one.
  static std::recursive_timed_mutex beginning;
  static bool entered = false;
  if (!g_begun) {
    const std::unique_lock lock(beginning,
                                std::chrono::system_clock::now() + utilyze::capture::kPatience);
    if (lock && !std::exchange(entered, true)) {
      g_session = Session::begin(finish_at_exit);
      g_begun = true;
    }
  }
  return g_session;
}

/// Runs `action` on the session, if there is one, and keeps errno and exceptions from the host.
template <class Action>
bool with_session(const Action& action) noexcept {
  const int saved_errno = errno;
  bool result = false;
  try {
    Session* current = session();
    result = current != nullptr && action(*current);
  } catch (...) {
    result = false;
  }
  errno = saved_errno;
  return result;
}

int attach_nvtx(void* get_export_table, bool version2) {
  return static_cast<int>(with_session([&](Session& current) {
    return current.attach_nvtx(get_export_table, version2, g_cuda_started);
  }));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): CUDA and NVTX fix these names.

/// Always reports success, or CUDA would refuse to start.
extern "C" int InitializeInjection() {
  g_cuda_started = true;
  with_session([](Session&) { return true; });
  return 1;
}

extern "C" int InitializeInjectionNvtx(void* get_export_table) {
  return attach_nvtx(get_export_table, false);
}

extern "C" int InitializeInjectionNvtx2(void* get_export_table) {
  return attach_nvtx(get_export_table, true);
}

// NOLINTEND(readability-identifier-naming)

extern "C" void utilyze_request(int request, const char* text) {
  with_session([&](Session& current) {
    if (!current.listening()) {
      return false;
    }
    if (request == UTILYZE_REQUEST_START || request == UTILYZE_REQUEST_STOP) {
      current.profiler_switched(request == UTILYZE_REQUEST_START);
    } else if (request == UTILYZE_REQUEST_MARK && text != nullptr) {
      current.mark(text);
    }
    return true;
  });
}
