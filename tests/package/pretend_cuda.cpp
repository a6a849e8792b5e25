// Stands in for the CUDA runtime in an application that knows nothing of the fakes.
#include <dlfcn.h>

#include <cstdlib>

#include "fakes/fake_gpu.h"

namespace {

void* load(const char* name) {
  void* library = dlopen(name, RTLD_NOW);
  if (library == nullptr) {
    fake::violation(dlerror());
  }
  return library;
}

/// As the driver does it: the variable goes to dlopen as it is.
CUcontext start_cuda() {
  load(FAKE_DRIVER);
  load(FAKE_CUPTI);
  if (const char* injection = std::getenv("CUDA_INJECTION64_PATH")) {
    reinterpret_cast<int (*)()>(dlsym(load(injection), "InitializeInjection"))();
  }
  return fake::create_context(0);
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): the application finds it with dlsym.
extern "C" void launch_and_wait(const char* kernel, int times) {
  static CUcontext context = start_cuda();
  fake::launch(context, {.name = kernel, .duration = std::chrono::milliseconds(1)}, times);
  fake::synchronize(context);
}
