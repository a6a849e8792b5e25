// An application on the fake GPU, which starts an injected library as CUDA would. In each round it
// launches `light` twice and the kernel named by FAKE_KERNEL once.
//
// Usage: fake_job DEVICE ROUNDS [anything]. With 0 rounds it prints "ready" and runs until its
// standard input ends. DEVICE can be "rank", for the local rank. FAKE_FAILURE names a function
// of CUPTI that is to fail, and FAKE_MIG makes the devices MIG instances. FAKE_ALL_REDUCES
// makes it rank RANK of WORLD_SIZE, which calls so many and then waits for its input to end.
#include <dlfcn.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "fakes/fake_nccl.h"

namespace {

const char* variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void* load(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) {
    fake::violation(dlerror());
  }
  return library;
}

bool input_has_ended() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0;
}

void call_all_reduces(CUcontext context, int count) {
  static fake::Communicator world(5, 0xabc, std::stoi(variable("WORLD_SIZE", "1")),
                                  std::stoi(variable("RANK", "0")));
  for (int call = 0; call < count; ++call) {
    world.call(context, "AllReduce", 256);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using std::chrono::milliseconds;
  if (argc < 3) {
    fake::violation("usage: fake_job DEVICE ROUNDS");
  }
  const std::string device = argv[1];
  const int rounds = std::stoi(argv[2]);
  prctl(PR_SET_NAME, variable("FAKE_PROGRAM", "fake_job"));
  prctl(PR_SET_CHILD_SUBREAPER, std::getenv("FAKE_ADOPTS_ORPHANS") != nullptr ? 1 : 0);
  fake::machine().mig = std::getenv("FAKE_MIG") != nullptr;
  if (const char* function = std::getenv("FAKE_FAILURE")) {
    fake::machine().failures[function] = {};
  }
  load("libcuda.so.1");
  if (const char* injection = std::getenv("CUDA_INJECTION64_PATH")) {
    reinterpret_cast<int (*)()>(dlsym(load(injection), "InitializeInjection"))();
  }
  CUcontext context = fake::create_context(
      std::stoi(device == "rank" ? variable("OMPI_COMM_WORLD_LOCAL_RANK", "0") : device) %
      fake::kDevices);
  if (const char* uid = std::getenv("FAKE_UID"); uid != nullptr && setuid(std::stoi(uid)) != 0) {
    fake::violation("cannot change the user");
  }
  const int all_reduces = std::stoi(variable("FAKE_ALL_REDUCES", "0"));
  if (all_reduces > 0) {
    call_all_reduces(context, all_reduces);
  }
  if (rounds == 0 && (std::puts("ready") < 0 || std::fflush(stdout) != 0)) {
    return 1;
  }
  if (all_reduces > 0) {
    return std::getchar() == EOF ? 0 : 1;
  }
  const fake::Kernel heavy{variable("FAKE_KERNEL", "_Z5heavyv"), milliseconds(12), fake::kSms, 90,
                           60};
  const fake::Kernel light{"_Z5lightv", milliseconds(3), fake::kSms, 20, 5};
  const int quick_launches = std::stoi(variable("FAKE_QUICK_LAUNCHES", "0"));
  for (int round = 0; rounds == 0 ? !input_has_ended() : round < rounds; ++round) {
    for (int launch = 0; launch < quick_launches; ++launch) {
      // Durations that differ make the trace grow quickly.
      fake::launch(context, {"_Z5quickv", std::chrono::nanoseconds(1000 + random() % 1000)});
    }
    fake::launch(context, heavy);
    fake::launch(context, light, 2);
    fake::synchronize(context);
    if (round == 0 && std::getenv("FAKE_CLOSES_DESCRIPTORS") != nullptr) {
      closefrom(STDERR_FILENO + 1);
    }
  }
  if (waitpid(-1, nullptr, WNOHANG) >= 0) {
    fake::violation("a child that the program did not start");
  }
  return 0;
}
