#include "analysis/conclusions.h"

#include <algorithm>
#include <utility>

#include "analysis/findings/findings.h"
#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

/// A job loads its data before it works and may linger afterwards, which only NVML can tell.
std::uint64_t job_ns_of(const DeviceRow& device, const Recording& recording) {
  std::uint64_t from_first_to_last = device.span_ns;
  add_to(from_first_to_last, device.paused_ns);
  Extent job = device.work_times.recorded;
  if (recording.is_scaled) {
    job.add(device.usage.contains(metric::kBusy) ? device.work_times.busy
                                                 : device.work_times.paused);
  }
  return recording.is_scaled ? std::max(job.ns(), from_first_to_last) : from_first_to_last;
}

void add_recording(Report& report) {
  Recording& recording = report.recording;
  for (const ProcessRow& process : report.processes) {
    add_bursts(process.bursts, recording);
  }
  Mean scale;
  Mean recorded_pct;
  for (DeviceRow& device : report.devices) {
    device.job_ns = job_ns_of(device, recording);
    scale.add(device.scale(), static_cast<double>(device.busy_ns));
    recorded_pct.add(device.recorded_pct().value_or(0),
                     device.span_ns > 0 ? static_cast<double>(device.job_ns) : 0);
  }
  recording.scale = recording.is_scaled ? scale.value().value_or(1) : 1;
  recording.recorded_pct = recorded_pct.value();
}

/// A rank that was recorded for longer than the others would seem to have more work.
void scale_to_one_span(std::vector<ProcessRow>& processes) {
  Mean span;
  for (const ProcessRow& process : processes) {
    for (const ProcessTime& time : process.gpus) {
      span.add(static_cast<double>(time.span_ns), static_cast<double>(time.busy_ns));
    }
  }
  for (ProcessRow& process : processes) {
    for (ProcessTime& time : process.gpus) {
      const double factor = share(span.value().value_or(0), time.span_ns) / 100;
      for (const auto part :
           {&ProcessTime::span_ns, &ProcessTime::busy_ns, &ProcessTime::compute_ns,
            &ProcessTime::communication_ns, &ProcessTime::exposed_communication_ns}) {
        time.*part = whole(factor * static_cast<double>(time.*part));
      }
    }
  }
}

}  // namespace

void add_bursts(const Bursts& bursts, Recording& recording) {
  if (bursts.count == 0) {
    return;
  }
  recording.is_excerpt = true;
  recording.bursts = std::max(recording.bursts, bursts.count);
  recording.is_scaled = recording.is_scaled || bursts.count > bursts.requested;
  const double of_bursts = share(bursts.cost_ns, bursts.wall.ns());
  const double attached = share(bursts.attached_cost_ns, bursts.wall.ns());
  if (of_bursts + attached > recording.burst_overhead_pct + recording.attached_overhead_pct) {
    recording.burst_overhead_pct = of_bursts;
    recording.attached_overhead_pct = attached;
  }
}

void draw_conclusions(Report& report) {
  add_recording(report);
  std::vector<ProcessRow> as_recorded = report.processes;
  if (report.recording.is_excerpt) {
    scale_to_one_span(report.processes);
  }
  Diagnosis diagnosis = diagnose(report);
  report.processes = std::move(as_recorded);
  report.findings = std::move(diagnosis.findings);
  report.unchecked = std::move(diagnosis.unchecked);
}

}  // namespace utilyze::analysis
