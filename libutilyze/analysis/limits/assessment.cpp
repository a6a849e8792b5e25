#include "analysis/limits/assessment.h"

#include <algorithm>

#include "analysis/limits/code_causes.h"
#include "analysis/limits/unit_use.h"
#include "report/kernel_kind.h"
#include "trace/unit_counters.h"

namespace utilyze::analysis {
namespace {

// In percent of peak.
constexpr double kPipeBound = 50;
constexpr double kSmallGrid = 75;
constexpr double kEnoughWarps = 50;
/// Two warps for each scheduler hide hardly any wait, whatever the units do.
constexpr double kHardlyAnyWarps = 12.5;
constexpr double kUsesTensorCores = 10;
/// Fewer registers can cause spills, so they are worth it only if every unit is this far off.
constexpr double kMaxShareForFewerRegisters = 0.4;

/// The share of the bytes that half the precision, or one pass instead of two, would save.
constexpr double kBytesToBeSaved = 0.5;
/// Data-centre GPUs are rated about 8 times faster in TF32 than in FP32, and 16 times in BF16.
constexpr double kTensorCoreSpeedup = 8;
/// A cause in the code that could gain this share of the time is the thing to fix first.
constexpr double kMinDecisiveGain = 0.1;

double pct_of(const std::optional<Value>& value) { return value ? value->pct : 0; }

/// It works in shares of the launches' time.
class Assessor {
 public:
  Assessor(const Shape& shape, KernelOrigin origin, const Geometry& geometry,
           const Counters& counters)
      : shape_(shape),
        is_surely_users_(is_surely_users(origin)),
        may_be_users_(origin != KernelOrigin::kLibrary),
        geometry_(geometry),
        counters_(counters),
        use_(counters, geometry),
        limit_(find_limit()) {}

  [[nodiscard]] Assessment assess(double total_ns, double launch_ns) const {
    const PotentialSavings shares = savings(launch_ns);
    Assessment out{.bottleneck = limit_, .savings = {}, .source = source()};
    out.savings.add(shares, total_ns);
    out.least_ns = total_ns * std::min(needed_share(), 1 - shares.largest_gain());
    return out;
  }

 private:
  /// A percentage of the whole device, restated as a percentage of the SMs that the launch may use.
  [[nodiscard]] double of_usable_sms(std::optional<double> pct) const {
    return pct.value_or(100) / geometry_.sm_share;
  }

  [[nodiscard]] bool has_main_counters() const {
    return counters_[metric::kTensorActive] && counters_[metric::kDramActive] &&
           counters_[metric::kIssueActive];
  }

  /// Without the counter, that shows in heavy use of both shared memory and registers, or in the
  /// name that a library gave it.
  [[nodiscard]] bool is_on_tensor_cores() const {
    if (counters_[metric::kTensorActive]) {
      return use_.pct_of(metric::kTensorActive) >= kUsesTensorCores;
    }
    return (shape_.registers >= 100U && shape_.shared_bytes >= 16384U) ||
           (!is_surely_users_ && kind_of(shape_.name).matrix);
  }

  // Tensor-core kernels keep few warps by design.
  [[nodiscard]] bool lacks_warps(bool units_have_room) const {
    const double warps = of_usable_sms(geometry_.warps_pct);
    const OccupancyLimiter limiter = geometry_.occupancy.value_or(Occupancy{}).limiter;
    if (limiter == OccupancyLimiter::kRegisters && geometry_.fills_its_slots &&
        (!units_have_room || shape_.local_bytes > 0U ||
         use_.share_without({}) > kMaxShareForFewerRegisters)) {
      return false;
    }
    // Blocks of one warp fill half of the slots at best.
    const bool has_few =
        units_have_room ? warps < kEnoughWarps ||
                              (warps == kEnoughWarps && limiter == OccupancyLimiter::kBlockSize)
                        : warps <= kHardlyAnyWarps;
    return has_few && !is_on_tensor_cores();
  }

  [[nodiscard]] std::optional<Bottleneck> find_limit() const {
    const std::optional<Bottleneck> saturated = use_.saturated();
    if (saturated == Bottleneck::kBandwidth || saturated == Bottleneck::kL2 ||
        saturated == Bottleneck::kAtomics) {
      return saturated;  // Half the SMs can be enough to saturate these.
    }
    if (of_usable_sms(geometry_.sm_pct) <= kSmallGrid) {
      return Bottleneck::kGrid;
    }
    if (saturated) {
      return saturated;
    }
    const bool have_room = use_.all_have_room();
    if (lacks_warps(have_room)) {
      return Bottleneck::kOccupancy;
    }
    return have_room ? std::optional(Bottleneck::kLatency) : std::nullopt;
  }

  /// A name that says nothing of the data type needs the counters: busy SMs, and idle tensor cores.
  [[nodiscard]] bool leaves_tensor_cores_unused() const {
    const KernelKind kind = kind_of(shape_.name);
    const std::optional<Value> tensor = counters_[metric::kTensorActive];
    if (is_surely_users_ || !geometry_.has_tensor_cores || !kind.could_use_tensor_cores ||
        pct_of(tensor) >= kUsesTensorCores || limit_ == Bottleneck::kGrid ||
        limit_ == Bottleneck::kBandwidth) {
      return false;
    }
    return kind.plain_fp32 || (tensor && pct_of(counters_[metric::kIssueActive]) >= kPipeBound);
  }

  [[nodiscard]] PotentialSavings savings(double launch_ns) const {
    // The user cannot change a library's code or its launches.
    PotentialSavings gains = may_be_users_
                                 ? code_causes({shape_, geometry_, counters_, limit_, launch_ns})
                                 : PotentialSavings{};
    if (limit_ == Bottleneck::kGrid) {
      gains.grid =
          std::max(1 - std::max(of_usable_sms(geometry_.sm_pct) / 100, use_.memory_share()), 0.0);
      return gains;
    }
    if (std::max({gains.spills, gains.uncoalesced, gains.bank_conflicts, gains.atomics, gains.fp64,
                  gains.divergence}) >= kMinDecisiveGain) {
      return gains;
    }
    if (leaves_tensor_cores_unused()) {
      return {.tensor_cores = 1 - std::max(1 / kTensorCoreSpeedup,
                                           pct_of(counters_[metric::kDramActive]) / kAttainable)};
    }
    if (limit_ == Bottleneck::kOccupancy) {
      const double enough = has_main_counters() ? 100 : kEnoughWarps;
      gains.occupancy =
          1 - std::max(of_usable_sms(geometry_.warps_pct) / enough, use_.share_without({}));
    } else if (limit_ == Bottleneck::kBandwidth) {
      // Where the user's own code wastes none of it, it has nothing to fix.
      gains.bandwidth = is_surely_users_ ? 0 : kBytesToBeSaved;
    } else if (limit_.value_or(Bottleneck::kLatency) == Bottleneck::kLatency) {
      gains.unexplained = 1 - gains.last_wave;
    }
    return gains;
  }

  // Without the tensor, issue and DRAM counters, a kernel may need all of its SM activity. Better
  // code needs less of the caches, shared memory and atomics, so they limit only a library's.
  [[nodiscard]] double needed_share() const {
    using enum Bottleneck;
    if (has_main_counters()) {
      const double most =
          may_be_users_ ? use_.top_pct({kL2, kL1, kSharedMemory, kAtomics}) : use_.top_pct({});
      return std::min(most / kAttainable, 1.0);
    }
    const double active =
        std::min(top_of(counters_[metric::kSmActive]), geometry_.sm_pct.value_or(100));
    return std::min(std::max(active / 100, pct_of(counters_[metric::kDramActive]) / kAttainable),
                    1.0);
  }

  // No counter tells which of the user's instructions are needed, and only some which bytes are.
  [[nodiscard]] Source source() const {
    const bool needs_its_bytes = limit_ == Bottleneck::kBandwidth && shape_.local_bytes &&
                                 counters_[metric::kDeliveryActive];
    const bool may_waste = may_be_users_ && !needs_its_bytes && limit_ != Bottleneck::kTensor;
    const std::optional<Value> dram = counters_[metric::kDramActive];
    return dram && has_main_counters() && !may_waste ? dram->source : Source::kBound;
  }

  const Shape& shape_;
  bool is_surely_users_;
  bool may_be_users_;
  const Geometry& geometry_;
  const Counters& counters_;
  UnitUse use_;
  std::optional<Bottleneck> limit_;
};

}  // namespace

Assessment assess(const Shape& shape, KernelOrigin origin, const ShapeCounters& shape_counters,
                  const MetricTable& metrics, double total_ns, std::uint64_t launches) {
  const Counters counters = shape_counters.sums(total_ns).read(metrics.keys());
  return Assessor(shape, origin, shape_counters.geometry, counters)
      .assess(total_ns, total_ns / static_cast<double>(launches));
}

}  // namespace utilyze::analysis
