// What the driver says of a device, and the state of the calling thread.
#pragma once

#include <utilyze/records.h>

#include <map>
#include <optional>
#include <string>

#include "base/pinned.h"
#include "nvidia/api.h"

namespace utilyze::nvidia {

/// Delivers the device's record. What the driver will not tell is left unknown.
void describe_device(const Api& api, DeviceId device, Visitor& out);

/// The device's UUID as nvidia-smi prints it; empty if the driver will not tell.
std::string uuid_of(const Api& api, DeviceId device);

std::optional<std::uint32_t> device_attribute(const Api& api, DeviceId device,
                                              CUdevice_attribute attribute);

/// A thread's local memory, for what a launch names. Empty if the driver will not tell.
std::optional<std::uint32_t> local_bytes_of(const Api& api, CUfunction function);

/// Whether exactly one GPU is visible. False if the driver will not tell.
bool sees_one_device(const Api& api);

/// The active primary contexts and the calling thread's own, with their devices. It creates none,
/// and does not start CUDA. The driver has no list of other contexts.
std::map<CUcontext, DeviceId> existing_contexts(const Api& api);

/// Whether any device's primary context is active. It only asks, and so is safe at any time.
bool has_primary_context(const Api& api);

/// Of the context's GPU. Empty if the driver will not tell.
std::optional<std::uint64_t> free_memory(const Api& api, CUcontext context);

/// Waits for the context's work. Its errors are left for the application to find.
void synchronise_context(const Api& api, CUcontext context);

/// Call this on threads of our own. Without it, an allocation that CUPTI makes on such a thread
/// would invalidate a stream capture that the application has under way in global mode.
void exempt_thread_from_stream_capture(const Api& api);

/// Makes a context current for a scope.
class CurrentContext : Pinned {
 public:
  CurrentContext(const Api& api, CUcontext context)
      : api_(api), pushed_(api.cuCtxPushCurrent(context).ok()) {}
  ~CurrentContext();

  [[nodiscard]] bool is_current() const { return pushed_; }

 private:
  const Api& api_;
  bool pushed_;
};

}  // namespace utilyze::nvidia
