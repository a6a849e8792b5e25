// The parts of the JSON report that say how much of a job was recorded, and how it moved.
#include "render/report/json_report.h"

#include "base/arithmetic.h"
#include "render/report/recording_tables.h"

namespace utilyze::render {

Json recording_json(const Report& report) {
  const Recording& recording = report.recording;
  const Json overhead{{"source", "estimate"},
                      {"bursts_pct", rounded(recording.burst_overhead_pct)},
                      {"attached_pct", rounded(recording.attached_overhead_pct)}};
  const bool has_overhead = recording.burst_overhead_pct + recording.attached_overhead_pct > 0;
  return {{"method", report.is_outside() ? "outside" : "injected"},
          {"excerpt", recording.is_excerpt},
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
      const std::optional<double> mean = mean_in(bin.second, one.key);
      point[one.name] =
          mean && one.kind == Kind::kDuration ? Json(whole(*mean)) : rounded_or_null(mean);
    }
    return point;
  });
}

}  // namespace utilyze::render
