#include "support/injection.h"

#include <dlfcn.h>

#include <cstdlib>
#include <thread>

namespace utilyze::test {
namespace {

void* load(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) {
    fake::violation(dlerror());
  }
  return library;
}

}  // namespace

void InjectionTest::inject(const Variables& variables, const char* cupti) {
  clearenv();
  setenv("CUDA_INJECTION64_PATH", LIBUTILYZE, 1);
  for (const auto& [name, value] : variables) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  load(FAKE_DRIVER);
  load(FAKE_CLOCKS);
  if (cupti != nullptr) {
    load(cupti);
  }
  if (reinterpret_cast<int (*)()>(entry_point("InitializeInjection"))() != 1) {
    fake::violation("InitializeInjection did not return 1, so CUDA would not start");
  }
}

void* InjectionTest::entry_point(const char* name) { return dlsym(load(LIBUTILYZE), name); }

Outcome InjectionTest::record(const Variables& variables,
                              const std::function<void(CUcontext)>& application,
                              const std::function<void(fake::Machine&)>& prepare) {
  Outcome outcome = in_child([&] {
    if (prepare) {
      prepare(fake::machine());
    }
    inject(variables);
    CUcontext context = fake::create_context(0);
    application(context);
    fake::synchronize(context);
  });
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  return outcome;
}

bool InjectionTest::watches_launches() {
  return fake::machine().callbacks.contains(
      {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel});
}

void InjectionTest::launch_until_unwatched(CUcontext context, const char* kernel) {
  fake::launch(context, {.name = kernel, .duration = std::chrono::nanoseconds(10)}, 20'001);
  wait_until([] { return !watches_launches(); });
}

void InjectionTest::wait_until(const std::function<bool()>& condition) {
  while (true) {
    if (const std::scoped_lock lock(fake::machine().mutex); condition()) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace utilyze::test
