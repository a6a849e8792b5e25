// A report's figures as sums, which merge in any order and take bounded room however long the job.
#pragma once

#include <utilyze/status.h>

#include <memory>
#include <string>
#include <string_view>

#include "report/report.h"

namespace utilyze::analysis {

struct JobSums;

class Summary {
 public:
  Summary();
  /// `report` must be of everything in its traces.
  explicit Summary(const Report& report);
  Summary(Summary&&) noexcept;
  Summary& operator=(Summary&&) noexcept;
  Summary(const Summary&) = delete;
  Summary& operator=(const Summary&) = delete;
  ~Summary();

  /// `bytes` are untrusted, and may take at most `max_memory` bytes. Its processes get `path`.
  static Result<Summary> decode(std::string_view bytes, std::uint64_t max_memory,
                                const std::string& path);

  /// First leaves out the least of any rows that are too many to store.
  std::string encode();

  void add(const Summary& more);

  /// Without their GPUs.
  [[nodiscard]] std::vector<ProcessRow> processes() const;
  /// From the first work to the last.
  [[nodiscard]] Extent work() const;

  /// `kept` is the report on those of its parts that still have records, or an empty one. It gives
  /// what a summary does not hold. With `has_gaps`, the time between two parts is unknown.
  [[nodiscard]] Report report(Report kept, bool has_gaps) const;

 private:
  std::unique_ptr<JobSums> sums_;
};

}  // namespace utilyze::analysis
