#include "render/report/recording_json.h"

#include "base/arithmetic.h"
#include "render/report/recording_tables.h"

namespace utilyze::render {
namespace {

std::int64_t after_first_work(const Report& report, Time time) {
  return static_cast<std::int64_t>(
      time - (report.first_work == 0 ? report.course.start : report.first_work));
}

}  // namespace

Json recording_json(const Report& report) {
  const Recording& recording = report.recording;
  const Json overhead{{"source", "estimate"},
                      {"bursts_pct", rounded(recording.burst_overhead_pct)},
                      {"attached_pct", rounded(recording.attached_overhead_pct)}};
  const bool has_overhead = recording.burst_overhead_pct + recording.attached_overhead_pct > 0;
  return {{"excerpt", recording.is_excerpt},
          {"recorded_pct", rounded_or_null(recording.recorded_pct)},
          {"bursts", recording.bursts},
          {"scale", recording.is_scaled ? Json(rounded(recording.scale)) : Json()},
          {"overhead", has_overhead ? overhead : Json()},
          {"summarised", recording.has_summary},
          {"kept_from_ns",
           recording.kept_from ? Json(after_first_work(report, *recording.kept_from)) : Json()}};
}

Json course_json(const Report& report) {
  const Course& course = report.course;
  const std::vector<CourseSeries> series = course_series(report);
  return list_of(course.bins, [&](const auto& bin) {
    Json point{{"start_ns", after_first_work(report, course.start_of(bin.first))},
               {"end_ns", after_first_work(report, course.end_of(bin.first))}};
    for (const CourseSeries& one : series) {
      const auto found = bin.second.find(one.key);
      const std::optional<double> mean =
          found == bin.second.end() ? std::nullopt : found->second.value();
      point[one.name] =
          mean && one.kind == Kind::kDuration ? Json(whole(*mean)) : rounded_or_null(mean);
    }
    return point;
  });
}

Json scaled_json(
    const Report& report, double scale,
    std::initializer_list<std::pair<const char*, std::optional<std::uint64_t>>> amounts) {
  Json object;
  if (report.recording.is_scaled) {
    for (const auto& [key, amount] : amounts) {
      object[key] = amount ? Json(whole(scale * static_cast<double>(*amount))) : Json();
    }
  }
  return object;
}

Json coverage_json(const Report& report, const DeviceRow& device) {
  Json usage;
  for (const auto& [key, mean] : device.usage) {
    usage[key + "_pct"] = rounded_or_null(mean.value());
  }
  return {{"recorded_pct", rounded_or_null(device.recorded_pct())},
          {"scaled", device.span_ns == 0 ? Json()
                                         : scaled_json(report, device.scale(),
                                                       {{"span_ns", device.span_ns},
                                                        {"busy_ns", device.busy_ns},
                                                        {"idle_ns", device.idle_ns},
                                                        {"kernel_count", device.kernel_count}})},
          {"usage", usage}};
}

}  // namespace utilyze::render
