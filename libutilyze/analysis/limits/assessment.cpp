#include "analysis/limits/assessment.h"

#include <algorithm>

#include "analysis/limits/unit_use.h"
#include "report/kernel_kind.h"
#include "trace/metrics.h"

namespace utilyze::analysis {
namespace {

// In percent of peak.
constexpr double kPipeBound = 50;
constexpr double kSmallGrid = 75;
constexpr double kEnoughWarps = 50;
constexpr double kLowWarpsWithoutCounters = 25;
constexpr double kUsesTensorCores = 10;

/// The share of the bytes that half the precision, or one pass instead of two, would save.
constexpr double kBytesToBeSaved = 0.5;
/// Data-centre GPUs are rated about 8 times faster in TF32 than in FP32, and 16 times in BF16.
constexpr double kTensorCoreSpeedup = 8;

/// Without a tensor counter, matrix work shows in the name, or in heavy use of both shared memory
/// and registers.
bool looks_like_matrix_work(const Shape& shape) {
  return (shape.registers >= 100U && shape.shared_bytes >= 16384U) || kind_of(shape.name).matrix;
}

double pct_of(const std::optional<Value>& value) { return value ? value->pct : 0; }

/// A percentage of the whole device, restated as a percentage of the SMs that the launch may use.
double of_usable_sms(std::optional<double> pct, const Geometry& geometry) {
  return pct.value_or(100) / geometry.sm_share;
}

/// A name that says nothing of the data type needs the counters: busy SMs, and idle tensor cores.
bool leaves_tensor_cores_unused(const Shape& shape, const Geometry& geometry,
                                const Counters& counters) {
  const KernelKind kind = kind_of(shape.name);
  const std::optional<Value> tensor = counters[metric::kTensorActive];
  if (!geometry.has_tensor_cores || !kind.could_use_tensor_cores ||
      pct_of(tensor) >= kUsesTensorCores) {
    return false;
  }
  return kind.plain_fp32 || (tensor && pct_of(counters[metric::kIssueActive]) >= kPipeBound);
}

std::optional<Bottleneck> bottleneck_of(const Shape& shape, const Geometry& geometry,
                                        const Counters& counters) {
  const double tensor = of_usable_sms(pct_of(counters[metric::kTensorActive]), geometry);
  const std::optional<Bottleneck> saturated = UnitUse(counters, geometry).saturated();
  if (saturated == Bottleneck::kBandwidth || saturated == Bottleneck::kL2 ||
      saturated == Bottleneck::kAtomics) {
    return saturated;  // Half the SMs can be enough to saturate these.
  }
  if (of_usable_sms(geometry.sm_pct, geometry) <= kSmallGrid) {
    return Bottleneck::kGrid;
  }
  if (saturated) {
    return saturated;
  }
  // Tensor-core kernels keep few warps by design.
  const bool on_tensor_cores =
      counters[metric::kTensorActive] ? tensor >= kUsesTensorCores : looks_like_matrix_work(shape);
  const bool measured = counters[metric::kTensorActive] && counters[metric::kDramActive] &&
                        counters[metric::kIssueActive];
  const double warps = of_usable_sms(geometry.warps_pct, geometry);
  if (!on_tensor_cores && (measured ? warps < kEnoughWarps : warps <= kLowWarpsWithoutCounters)) {
    return Bottleneck::kOccupancy;
  }
  return measured ? std::optional(Bottleneck::kLatency) : std::nullopt;
}

}  // namespace

Assessment assess(const Shape& shape, const ShapeCounters& shape_counters,
                  const MetricTable& metrics, double total_ns) {
  const Counters counters = shape_counters.sums(total_ns).read(metrics.keys());
  const Geometry& geometry = shape_counters.geometry;
  const UnitUse use(counters, geometry);

  // Without the tensor, issue and DRAM counters, a kernel may need all of its SM activity.
  Assessment out{.bottleneck = bottleneck_of(shape, geometry, counters), .savings = {}};
  double needed =
      std::min(top_of(counters[metric::kSmActive]), geometry.sm_pct.value_or(100)) / 100;
  if (const std::optional<Value> dram = counters[metric::kDramActive]) {
    needed = std::max(needed, dram->pct / kAttainable);
    if (counters[metric::kTensorActive] && counters[metric::kIssueActive]) {
      needed = use.top_pct() / kAttainable;
      out.source = dram->source;
    }
  }
  out.least_ns = total_ns * std::min(needed, 1.0);

  out.savings = use.causes(shape, out.bottleneck, total_ns);
  if (out.bottleneck == Bottleneck::kGrid) {
    out.savings.grid = total_ns * (1 - std::max(of_usable_sms(geometry.sm_pct, geometry) / 100,
                                                use.memory_share()));
  } else if (out.bottleneck == Bottleneck::kOccupancy) {
    const double warps = of_usable_sms(geometry.warps_pct, geometry);
    out.savings.occupancy =
        total_ns * (1 - std::max(warps / (out.source == Source::kBound ? kEnoughWarps : 100),
                                 use.share_without({})));
  } else if (out.bottleneck == Bottleneck::kBandwidth && out.savings.uncoalesced == 0) {
    out.savings.bandwidth = total_ns * kBytesToBeSaved;
  }
  out.savings.grid = std::max(out.savings.grid, 0.0);
  if (out.bottleneck != Bottleneck::kGrid && out.bottleneck != Bottleneck::kBandwidth &&
      leaves_tensor_cores_unused(shape, geometry, counters)) {
    const double memory = pct_of(counters[metric::kDramActive]) / kAttainable;
    const double on_tensor_cores_ns = total_ns * std::max(1 / kTensorCoreSpeedup, memory);
    out.savings = {.tensor_cores = total_ns - on_tensor_cores_ns};
    out.least_ns = std::min(out.least_ns, on_tensor_cores_ns);
  } else if (out.bottleneck.value_or(Bottleneck::kLatency) == Bottleneck::kLatency &&
             out.savings.uncoalesced == 0) {
    out.savings.unexplained = total_ns - out.savings.last_wave;
  }
  return out;
}

}  // namespace utilyze::analysis
