// What libutilyze.so exports, besides nccl/plugin.cpp. CUDA, NVTX or a block begins the session,
// whichever calls first.
#include <utilyze/utilyze.h>

#include <atomic>
#include <mutex>

#include "base/log.h"
#include "capture/core/exit_order.h"
#include "capture/core/guarded.h"
#include "capture/session.h"
#include "nvidia/nvtx_payloads.h"

namespace {

using utilyze::capture::guarded;
using utilyze::capture::Session;

std::atomic<Session*> g_session = nullptr;
std::atomic<bool> g_begun = false;
std::atomic<bool> g_cuda_started = false;

void serve(Session& session, int request, const char* text, std::optional<utilyze::Time> time) {
  if (!session.is_active()) {
    return;
  }
  if (request == UTILYZE_REQUEST_START || request == UTILYZE_REQUEST_STOP) {
    session.switch_recording(request == UTILYZE_REQUEST_START);
  } else if (request == UTILYZE_REQUEST_MARK && text != nullptr) {
    session.mark(text, time);
  } else if (request == UTILYZE_REQUEST_FLUSH) {
    session.blocks().flush();
  }
}

/// What the application asks for before CUDA starts is kept until it does. Beginning the session
/// then would shut out the children that it forks in between.
class EarlyRequests {
 public:
  static EarlyRequests& instance() {
    static auto* const requests = new EarlyRequests;
    return *requests;
  }

  /// Returns false, and keeps nothing, once the requests have been replayed.
  bool keep(int request, const char* text) {
    constexpr std::size_t kMaxMarks = 10'000;
    const std::scoped_lock lock(mutex_);
    const bool is_mark = request == UTILYZE_REQUEST_MARK;
    if (!replayed_ && request != UTILYZE_REQUEST_FLUSH &&
        (!is_mark || (text != nullptr && kept_.size() < kMaxMarks))) {
      kept_.push_back({request, is_mark ? text : "", utilyze::wall_ns()});
    }
    return !replayed_;
  }

  void replay(Session* session) {
    const std::scoped_lock lock(mutex_);
    replayed_ = true;
    for (const Request& request : std::exchange(kept_, {})) {
      if (session != nullptr) {
        serve(*session, request.kind, request.text.c_str(), request.time);
      }
    }
  }

 private:
  struct Request {
    int kind = 0;
    std::string text;
    utilyze::Time time = 0;
  };

  std::mutex mutex_;
  std::vector<Request> kept_;
  bool replayed_ = false;
};

void finish_at_exit() noexcept {
  guarded([] {
    if (Session* current = g_session) {
      current->finish();
    }
  });
}

Session* session(const char* scratch_file = nullptr) {
  // Beginning calls CUPTI, which may start CUDA, which calls us: hence a recursive lock. Another
  // thread may hold the driver's lock while it waits here: hence a timed one.
  static std::recursive_timed_mutex beginning;
  static bool entered = false;
  if (!g_begun) {
    const std::unique_lock lock(beginning,
                                std::chrono::system_clock::now() + utilyze::kStepTimeout);
    if (lock && !std::exchange(entered, true)) {
      utilyze::capture::set_exit_handler(finish_at_exit);
      g_session = Session::begin(scratch_file);
      EarlyRequests::instance().replay(g_session);
      g_begun = true;
    }
  }
  return g_session;
}

int attach_nvtx(void* get_export_table, bool version2) {
  bool attached = false;
  guarded([&] {
    // On demand there are no ranges, and a session that began now would shut out forked children.
    if (!g_begun && utilyze::parse_settings(utilyze::current_environment()).is_on_demand()) {
      return;
    }
    Session* current = session();
    attached = current != nullptr &&
               current->tracer().attach_nvtx(get_export_table, version2, g_cuda_started);
  });
  return attached ? 1 : 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): CUDA and NVTX fix these names.

/// Always reports success, or CUDA would refuse to start.
extern "C" int InitializeInjection() {
  g_cuda_started = true;
  guarded([] {
    if (Session* current = session();
        current != nullptr && !current->tracer().is_of_this_process()) {
      log(utilyze::LogLevel::kError,
          "This process is not recorded: it was forked after its parent had used NVTX. Unset "
          "NVTX_INJECTION64_PATH, or start it with spawn instead of fork.");
    }
  });
  return 1;
}

extern "C" int InitializeInjectionNvtx(void* get_export_table) {
  return attach_nvtx(get_export_table, false);
}

extern "C" int InitializeInjectionNvtx2(void* get_export_table) {
  return attach_nvtx(get_export_table, true);
}

extern "C" int InitializeInjectionNvtxExtension(const void* module) {
  utilyze::nvidia::attach_payload_ranges(module);
  return 1;
}

// NOLINTEND(readability-identifier-naming)

extern "C" void utilyze_request(int request, const char* text) {
  guarded([&] {
    if (!g_begun && EarlyRequests::instance().keep(request, text)) {
      return;
    }
    if (Session* current = g_session) {
      serve(*current, request, text, std::nullopt);
    }
  });
}

// The last two are for the Python package, which loads the library itself if CUDA has not.

/// Gives the descriptor of the trace's file, or -1 if this process has none. `scratch_file` counts
/// only if there is no file yet, and is null if the settings name the file.
extern "C" int utilyze_begin_block(const char* name, const char* scratch_file) {
  static std::atomic<bool> looked_for_contexts = false;
  int descriptor = -1;
  guarded([&] {
    if (Session* current = session(scratch_file);
        current != nullptr && current->tracer().is_of_this_process()) {
      if (!g_cuda_started && !looked_for_contexts.exchange(true)) {
        current->adopt_contexts();
      }
      descriptor = current->begin_block(name, scratch_file);
    }
  });
  return descriptor;
}

/// Gives the descriptor again: it is another one if the host has closed the first.
extern "C" int utilyze_end_block(const char* name) {
  int descriptor = -1;
  guarded([&] {
    if (Session* current = g_session;
        current != nullptr && current->tracer().is_of_this_process()) {
      descriptor = current->blocks().end(name);
    }
  });
  return descriptor;
}
