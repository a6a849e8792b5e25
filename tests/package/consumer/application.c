/* Usage: application PRETEND_CUDA. Launches 100 kernels that are to be recorded, and 5 that are not. */
#include <dlfcn.h>
#include <stdio.h>
#include <utilyze/utilyze.h>

int main(int argc, char** argv) {
  void* cuda = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!cuda) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  void (*launch_and_wait)(const char*, int) = dlsym(cuda, "launch_and_wait");
  launch_and_wait("_Z4stepv", 100);
  utilyze_mark("measured");
  utilyze_stop();
  launch_and_wait("_Z8clean_upv", 5);
  return 0;
}
