// The processes and GPUs of a PyTorch trace. There is one process, unless the traces of several
// ranks were merged as SGLang does it, with a label before every pid: "[TP01-PP00] 4711".
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/common/chrome_json.h"
#include "import/common/event_spool.h"

namespace utilyze::import::pytorch {

class Processes {
 public:
  /// For an event on the host.
  void see_host_event(const chrome::Fields& event);
  void see_metadata(const chrome::Fields& event);
  /// For an element of "deviceProperties".
  void see_device(const chrome::Fields& properties);
  void see_value(std::string_view path, std::string_view value);

  /// The trace's number for the GPU of an event: its ordinal, unless another rank has that too.
  std::optional<DeviceId> device_of(const chrome::Fields& event);

  // Every rank numbers its own threads and calls, so these keep the ranks of a merged trace apart.
  std::uint64_t thread_of(const chrome::Fields& event);
  std::uint64_t correlation_of(const chrome::Fields& event, std::optional<std::int64_t> number);

  [[nodiscard]] bool is_merged() const { return labels_ > 0; }

  /// Delivers the processes and their GPUs.
  void deliver(Visitor& out, bool is_rocm);
  /// After deliver(): puts into a correlation the pid that was unknown when its event was read.
  [[nodiscard]] std::uint64_t with_pid(std::uint64_t correlation) const;

 private:
  struct Rank {
    std::uint32_t index = 0;  ///< From 1 for a label, and 0 without one.
    std::optional<std::uint32_t> pid{};
    std::map<std::uint32_t, std::string> programs{};  ///< By pid.
    std::map<DeviceId, DeviceId> devices{};           ///< By ordinal.
  };

  Rank& rank_of(const chrome::Fields& event);
  void deliver_processes(Visitor& out);
  [[nodiscard]] std::string amd_name_of(DeviceId ordinal) const;

  std::map<std::string, Rank, std::less<>> ranks_;  ///< By label.
  std::uint32_t labels_ = 0;
  std::vector<std::uint32_t> pids_;          ///< By Rank::index.
  std::map<DeviceId, GpuDescription> gpus_;  ///< By ordinal.
  std::map<DeviceId, DeviceId> ordinals_;    ///< By the trace's number.
  std::optional<std::uint32_t> stated_rank_;
  std::optional<std::uint32_t> world_size_;
  std::string host_;
};

}  // namespace utilyze::import::pytorch
