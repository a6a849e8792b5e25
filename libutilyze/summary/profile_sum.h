// Adds up the profiles of a job's parts: its segments, its ranks or its nodes.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "profile/profile.h"

namespace utilyze::summary {

class ProfileSum {
 public:
  /// Steps are numbered through if the parts come in the order of their times. At most one part may
  /// have `device_ids`; its GPUs keep their numbers, by which its records are read.
  void add(Profile part);
  /// The times of a GPU are those of its parts, without what lies between them.
  Profile take() &&;

 private:
  struct Gpu {
    DeviceRow row;  // With the number that it had in its first part.
    std::vector<LoopRow> loops{};
    std::optional<std::uint32_t> rank{};
    bool keeps_its_number = false;
  };
  /// From a part's own numbers to places in `gpus_`, which stand for the ids until take().
  using Places = std::map<DeviceId, DeviceId>;

  void adopt_metrics(Profile& part);
  Places add_gpus(Profile& part);
  void add_processes(Profile& part, const Places& places);
  void add_notices(Profile& part, const Places& places);
  void number_gpus();

  Profile sum_;
  MetricTable metrics_;
  std::vector<Gpu> gpus_;
  std::map<std::string, DeviceId> gpu_places_;
  std::map<std::tuple<std::string, std::uint32_t, std::optional<std::uint32_t>, std::string>,
           std::size_t>
      process_places_;
  /// The messages so far, by device, source and code.
  std::map<std::tuple<std::optional<DeviceId>, std::string, std::string>, std::vector<std::string>>
      messages_;
  std::uint32_t world_size_ = 0;
  bool is_empty_ = true;
};

}  // namespace utilyze::summary
