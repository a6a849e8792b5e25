// Describes each GPU in the trace when the application first uses it.
#pragma once

#include "capture/core/record_source.h"
#include "nvidia/device.h"

namespace utilyze::capture {

class DeviceCollector final : public RecordSource {
 public:
  using RecordSource::RecordSource;

  void context_created(const NewContext& created) override {
    if (created.is_first_on_device) {
      recorder_.write([&](Visitor& out) { nvidia::describe_device(api_, created.device, out); });
    }
  }
};

}  // namespace utilyze::capture
