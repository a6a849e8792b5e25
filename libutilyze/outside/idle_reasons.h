// Says in a line why an underused GPU idles, from a short recording of each of this user's
// processes.
#pragma once

#include <future>
#include <map>
#include <memory>

#include "base/worker.h"
#include "live/snapshot.h"
#include "nvidia/nvml/gpu.h"

namespace utilyze::outside {

/// It leaves the counters free, and reads only processes whose GPU is underused.
class IdleReasons {
 public:
  explicit IdleReasons(std::vector<nvml::Gpu> gpus) : gpus_(std::move(gpus)) {}

  /// Fills in the reasons that are known, and goes on finding them out until the next call.
  void add_to(live::Snapshot& snapshot);

 private:
  struct Inquiry {
    ~Inquiry() { stop.raise(); }

    Signal stop;
    Clock::time_point began = Clock::now();
    std::future<std::string> reason;
  };

  struct Known {
    std::unique_ptr<Inquiry> inquiry;
    std::optional<std::string> reason;
  };

  static void follow(Known& known, std::uint32_t pid, const nvml::Gpu& gpu, std::size_t processes);

  std::vector<nvml::Gpu> gpus_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Known> known_;  // By GPU and pid.
};

}  // namespace utilyze::outside
