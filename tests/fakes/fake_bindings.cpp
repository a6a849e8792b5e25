// The fake GPU for Python programs, which call it through ctypes.
#include <pthread.h>

#include <set>
#include <span>
#include <string>
#include <thread>

#include "fakes/fake_gpu.h"

namespace {

CUcontext g_context = nullptr;

/// CUPTI's records point to names, so those must stay.
const char* kept(const char* name) {
  static auto* const names = new std::set<std::string>;
  const std::scoped_lock lock(fake::machine().mutex);
  return names->insert(name).first->c_str();
}

}  // namespace

extern "C" {

void fake_create_context() { g_context = fake::create_context(0); }

void fake_launch(const char* name, int microseconds) {
  fake::launch(g_context,
               {.name = kept(name), .duration = std::chrono::microseconds(microseconds)});
}

/// Launches a kernel for each node, on a thread without Python, as autograd's engine does. It
/// stalls before each.
void fake_run_backward(void (*run_node)(int), const int* nodes, int count) {
  std::thread([=] {
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    for (const int node : std::span(nodes, count)) {
      run_node(node);
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      fake_launch("gradient", 10);
    }
  }).join();
}

/// Only stacks need this callback, and it is enabled after those of launches.
bool fake_takes_stacks() {
  const std::scoped_lock lock(fake::machine().mutex);
  return fake::machine().callbacks.contains(
      {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2});
}

int fake_count_calls(const char* function) {
  const std::scoped_lock lock(fake::machine().mutex);
  const auto found = fake::machine().calls.find(function);
  return found == fake::machine().calls.end() ? 0 : found->second;
}

/// A graph of one kernel.
void fake_replay(int microseconds) {
  fake::launch_graph(g_context, {{.duration = std::chrono::microseconds(microseconds)}});
}

/// As the runtime waits by default: it spins.
void fake_spin() {
  const auto is_busy = [] {
    const std::scoped_lock lock(fake::machine().mutex);
    const auto& runs = fake::machine().runs[0];
    return !runs.empty() && runs.back().end > fake::now();
  };
  while (is_busy()) {
    std::this_thread::yield();
  }
  fake::synchronize_through_runtime(g_context);
}

void fake_synchronize() { fake::synchronize_stream(g_context); }

}  // extern "C"
