// Adds to the stand-in libcuda what a process needs that starts CUDA itself. The fake machine lives
// in each process, so here it is set up from the scenario.
#include "fakes/fake_gpu.h"
#include "scenario.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {

/// From now on, the SMs of CUDA's device N are 10 (N + 1)% active.
CUresult cuInit(unsigned /*flags*/) {
  fake::Machine& machine = fake::machine();
  const std::scoped_lock lock(machine.mutex);
  if (std::getenv("CUDA_INJECTION64_PATH") != nullptr) {
    fake::violation("a tool that would be recorded itself");
  }
  if (machine.calls[__func__]++ == 0) {
    for (const char* function :
         {"cuptiPmSamplingEnable", "cuptiActivityConfigureUnifiedMemoryCounter"}) {
      machine.failures[function] = {static_cast<int>(fake::number(function))};
    }
    for (const double device : fake::numbers("taken")) {
      machine.busy_devices.insert(static_cast<std::uint32_t>(device));
    }
    for (std::uint32_t device = 0;
         device < fake::kDevices && std::getenv("FAKE_SHARED_RUNS") == nullptr; ++device) {
      machine.runs[device].push_back({0, UINT64_MAX, {.sm_pct = 10.0 * (device + 1)}});
    }
    machine.visible_devices = static_cast<int>(fake::number("cuda_devices", fake::kDevices));
    machine.version = static_cast<std::uint32_t>(fake::number("cupti_version", machine.version));
  }
  return static_cast<CUresult>(fake::number(__func__));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
