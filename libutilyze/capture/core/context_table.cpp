#include "capture/core/context_table.h"

#include <algorithm>
#include <ranges>

namespace utilyze::capture {

NewContext ContextTable::add(CUcontext context, DeviceId device) {
  const std::scoped_lock lock(mutex_);
  devices_[context] = device;
  return {context, device, seen_devices_.insert(device).second, devices_.size() == 1};
}

EndingContext ContextTable::remove(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  const auto removed = devices_.extract(context);
  return {context, removed.empty() ? std::nullopt : std::optional(removed.mapped())};
}

bool ContextTable::has_context_on(DeviceId device) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(devices_, [&](const auto& entry) { return entry.second == device; });
}

bool ContextTable::has_seen_any() const {
  const std::scoped_lock lock(mutex_);
  return !seen_devices_.empty();
}

bool ContextTable::contains(CUcontext context) const {
  const std::scoped_lock lock(mutex_);
  return devices_.contains(context);
}

std::vector<CUcontext> ContextTable::all() const {
  const std::scoped_lock lock(mutex_);
  const auto contexts = std::views::keys(devices_);
  return {contexts.begin(), contexts.end()};
}

}  // namespace utilyze::capture
