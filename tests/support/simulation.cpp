#include "support/simulation.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <deque>
#include <stdexcept>

#include "base/file.h"
#include "findings/findings.h"
#include "support/recorded.h"

namespace utilyze::test {

void Simulation::run_at(const Truth& kernel, Time start) {
  const Shape* shape =
      shapes_.intern({.name = kernel.name, .grid = {kernel.blocks, 1, 1}, .block = {256, 1, 1}});
  launches_.push_back(
      {{.start = kOrigin + start, .end = kOrigin + start + kernel.duration, .shape = shape},
       kernel.sm,
       kernel.dram,
       kernel.recorded,
       kernel.progress});
  end_ = std::max(end_, start + kernel.duration);
}

void Simulation::deliver(Visitor& out, Time interval,
                         const std::function<bool(std::size_t)>& keep) const {
  out.on_device(kTestDevice);
  std::vector<std::array<MetricValue, 2>> samples(end_ / interval + 1,
                                                  {{{"sm_active", 0}, {"dram_active", 0}}});
  for (const Launch& launch : launches_) {
    if (launch.recorded) {
      out.on_kernel(launch.kernel);
    }
    const Time start = launch.kernel.start - kOrigin;
    const Time end = launch.kernel.end - kOrigin;
    const auto duration = static_cast<double>(end - start);
    const auto done_by = [&](Time time) {
      return launch.progress(static_cast<double>(std::clamp(time, start, end) - start) / duration);
    };
    for (Time i = start / interval; i * interval < end; ++i) {
      const double share = (done_by((i + 1) * interval) - done_by(i * interval)) * duration /
                           static_cast<double>(interval);
      samples[i][0].value += share * launch.sm;
      samples[i][1].value += share * launch.dram;
    }
  }
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!keep || keep(i)) {
      out.on_sample({0, kOrigin + i * interval, kOrigin + (i + 1) * interval, samples[i]});
    }
  }
}

Report report_of_bytes(const std::vector<std::string>& traces, const analysis::Options& options) {
  std::deque<TraceReader> readers;
  std::vector<analysis::NamedReader> named;
  for (const std::string& bytes : traces) {
    const int memory = memfd_create("test", 0);
    static_cast<void>(write_all(memory, bytes));
    named.push_back(
        {"test", &readers.emplace_back(std::move(*TraceReader::adopt(memory, "test")))});
  }
  return with_findings(analysis::analyze(named, options));
}

Report report_of(const std::function<void(Visitor&)>& fill) {
  return report_of_bytes({encode([&](Visitor& out, const auto&) { fill(out); })});
}

const KernelRow& kernel_named(const Report& report, std::string_view name) {
  const auto found = std::ranges::find(report.kernels, name, &KernelRow::mangled_name);
  if (found == report.kernels.end()) {
    throw std::out_of_range(std::string(name));
  }
  return *found;
}

}  // namespace utilyze::test
