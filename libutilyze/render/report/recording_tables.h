// What the report says of a job that was recorded in bursts or summarised, in text and on the page.
#pragma once

#include <string>
#include <vector>

#include "render/report/tables.h"

namespace utilyze::render {

std::optional<double> mean_in(const MeansByKey& means, std::string_view key);

/// It may be negative: NVML's figures can begin before the first work that was recorded.
std::int64_t after_first_work(const Report& report, Time time);

/// The sentences that head such a report. Empty for any other.
std::vector<std::string> recording_notes(const Report& report);

/// An amount that is scaled up to the whole job, and marked so.
Cell scaled_cell(std::uint64_t recorded, double scale, Kind kind);

/// The heading of a column of those. Without one, a column is not shown.
std::string scaled_heading(const Report& report);

/// Each GPU over the whole job, with NVML's means. It has no rows unless there are bursts.
Listing list_whole_job(const Report& report, std::size_t top, Output output);

struct CourseSeries {
  std::string key;   ///< In the course.
  std::string name;  ///< In JSON.
  std::string heading;
  Kind kind = Kind::kPercent;
};

/// The figures of the course that are known at some time, the main loop's step first.
std::vector<CourseSeries> course_series(const Report& report);

/// Whether people are shown the course: in any other report, the steps themselves show it.
bool shows_course(const Report& report);

/// The course in a few rows.
Listing list_course(const Report& report);

}  // namespace utilyze::render
