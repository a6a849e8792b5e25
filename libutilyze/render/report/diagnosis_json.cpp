#include "render/report/diagnosis_json.h"

#include "base/arithmetic.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

Json time_json(const DeviceRow& device) {
  const TimeSplit& time = device.time;
  const std::optional<std::uint64_t> at_work = time.sms_at_work_ns;
  return {{"idle_ns", device.idle_ns},
          {"copies_only_ns", time.copies_only_ns},
          {"communication_only_ns", time.communication_only_ns},
          {"kernels_ns", time.kernels_ns},
          {"sms_empty_ns", at_work ? Json(time.kernels_ns - *at_work) : Json()},
          {"sms_at_work_ns", or_null(at_work)},
          {"source", at_work ? Json(name_of(time.source.main())) : Json()},
          {"communication_ns", time.communication_ns},
          {"startup_idle_ns", time.startup_idle_ns},
          {"idle_before_steady_ns", time.idle_before_steady_ns},
          {"longest_gap_ns", device.gaps.longest_ns},
          {"longest_steady_gap_ns", device.gaps.longest_steady_ns}};
}

Json ceiling_json(const Ceiling& ceiling) {
  return {{"least_ns", ceiling.least_ns},
          {"speedup", rounded(ceiling.speedup)},
          {"compute_sol_pct", rounded_or_null(ceiling.compute_sol_pct)},
          {"memory_sol_pct", rounded_or_null(ceiling.memory_sol_pct)},
          {"source", name_of(ceiling.source.main())}};
}

Json clocks_json(const Clocks& clocks) {
  return {{"sm_mhz", rounded_or_null(clocks.sm_mhz)},
          {"memory_mhz", rounded_or_null(clocks.memory_mhz)},
          {"power_w", rounded_or_null(clocks.power_w)},
          {"power_limit_w", rounded_or_null(clocks.power_limit_w)},
          {"throttled_pct", rounded_or_null(clocks.throttled_pct)},
          {"throttle_reasons", clocks.throttle_reasons}};
}

}  // namespace

Json occupancy_json(const std::optional<Occupancy>& occupancy) {
  if (!occupancy) {
    return {};
  }
  return {{"blocks_per_sm", occupancy->blocks_per_sm},
          {"limiter", name_of(occupancy->limiter)},
          {"pct", rounded(occupancy->pct)}};
}

Json finding_json(const Finding& finding) {
  return {{"id", finding.id},
          {"message", finding.message},
          {"cost_ns", finding.cost_ns},
          {"share_pct", rounded(finding.share_pct)},
          {"source", finding.source ? name_of(*finding.source) : "timing"},
          {"evidence", finding.evidence},
          {"next_step", finding.next_step},
          {"lines", list_of(finding.lines, place_json)}};
}

Json diagnosis_json(const DeviceRow& device) {
  return {{"time", time_json(device)},
          {"ceiling", device.ceiling ? ceiling_json(*device.ceiling) : Json()},
          {"clocks", device.clocks ? clocks_json(*device.clocks) : Json()}};
}

Json work_json(const std::vector<ProcessTime>& gpus) {
  Json object{{"devices", list_of(gpus, [](const ProcessTime& time) { return time.device; })}};
  for (const auto& [key, part] :
       {std::pair("kernel_count", &ProcessTime::kernel_count),
        std::pair("span_ns", &ProcessTime::span_ns), std::pair("busy_ns", &ProcessTime::busy_ns),
        std::pair("compute_ns", &ProcessTime::compute_ns),
        std::pair("communication_ns", &ProcessTime::communication_ns),
        std::pair("exposed_communication_ns", &ProcessTime::exposed_communication_ns)}) {
    std::uint64_t sum = 0;
    for (const ProcessTime& time : gpus) {
      add_to(sum, time.*part);
    }
    object[key] = sum;
  }
  return object;
}

}  // namespace utilyze::render
