// Traces whose true per-kernel counters are known.
#pragma once

#include <utilyze/records.h>

#include <functional>
#include <string>
#include <vector>

#include "analysis/analyzer.h"
#include "report/report.h"
#include "trace/shape_table.h"

namespace utilyze::test {

/// 100 SMs of 64 warps.
inline constexpr Device kTestDevice{
    .id = 0, .name = "Test GPU", .sm_count = 100, .max_warps_per_sm = 64};

struct Truth {
  std::string name;
  Time duration = 50'000;
  double sm = 90;
  double dram = 40;
  std::uint32_t blocks = 800;  ///< Of 256 threads.
  bool recorded = true;        ///< False for another process's kernel.
  /// The share of its activity that is done after a share of its time.
  double (*progress)(double) = [](double time) { return time; };
};

class Simulation {
 public:
  /// Launches after the last kernel, and a further `gap`.
  void run(const Truth& kernel, Time gap = 1000) { run_at(kernel, end_ + gap); }
  void run_at(const Truth& kernel, Time start);

  /// Delivers the device, the kernels, and the samples for which `keep(number)` holds.
  void deliver(Visitor& out, Time interval,
               const std::function<bool(std::size_t)>& keep = {}) const;

 private:
  struct Launch {
    Kernel kernel;
    double sm;
    double dram;
    bool recorded;
    double (*progress)(double);
  };

  static constexpr Time kOrigin = 1'000'000'000;
  trace::ShapeTable shapes_;
  std::vector<Launch> launches_;
  Time end_ = 0;
};

/// Analyses what `fill` delivers, after a trip through the binary form.
Report report_of(const std::function<void(Visitor&)>& fill);
Report report_of_bytes(const std::vector<std::string>& traces,
                       const analysis::Options& options = {});

/// Throws if there is none of that recorded name.
const KernelRow& kernel_named(const Report& report, std::string_view name);

}  // namespace utilyze::test
