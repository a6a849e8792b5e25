// The least that any CUPTI tracer can cost: an injection that asks for kernel records and discards
// them. tests/bench/overhead.py compares libutilyze with it.
#include <cupti_activity.h>

#include <cstdint>
#include <cstdlib>

#include "nvidia/api.h"

namespace {

constexpr std::size_t kBufferBytes = 4U << 20U;

void CUPTIAPI on_request(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = new std::uint8_t[kBufferBytes];
  *size = kBufferBytes;
  *most_records = 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): CUPTI fixes the signature.
void CUPTIAPI on_complete(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*size*/, std::size_t /*used*/) {
  delete[] buffer;
}

}  // namespace

/// A floor that silently traced nothing would make every comparison wrong, so it aborts instead.
extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  const auto api = utilyze::nvidia::load_api("");
  if (!api.ok() || !api->cuptiActivityRegisterCallbacks(on_request, on_complete).ok() ||
      !api->cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL).ok()) {
    std::abort();
  }
  return 1;
}
