// The application's CUDA contexts, and the device that each is on.
#pragma once

#include <cuda.h>
#include <utilyze/records.h>

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

namespace utilyze::capture {

struct NewContext {
  CUcontext context = nullptr;
  DeviceId device = 0;
  bool is_first_on_device = false;  ///< The device has had no context before.
  bool is_only_context = false;     ///< No other context exists now, on any device.
  bool is_adopted = false;          ///< It was there before the library was.
};

struct EndingContext {
  CUcontext context = nullptr;
  std::optional<DeviceId> device{};  ///< Empty if the context's creation was not seen.
};

/// Thread-safe. Its lock is innermost.
class ContextTable {
 public:
  NewContext add(CUcontext context, DeviceId device);
  EndingContext remove(CUcontext context);

  [[nodiscard]] bool has_context_on(DeviceId device) const;
  [[nodiscard]] bool has_seen_any() const;
  [[nodiscard]] bool contains(CUcontext context) const;
  [[nodiscard]] std::vector<CUcontext> all() const;

 private:
  mutable std::mutex mutex_;
  std::map<CUcontext, DeviceId> devices_;
  std::set<DeviceId> seen_devices_;
};

}  // namespace utilyze::capture
