#include "live/trace_source.h"

#include <algorithm>
#include <iterator>

#include "analysis/analyzer.h"
#include "import/common/record_handler.h"
#include "profile/ratings.h"
#include "report/report.h"
#include "trace/metrics.h"

namespace utilyze::live {
namespace {

/// A recording writes its samples at least once a second.
constexpr Time kMaxSampleAge = 3 * kSecond;

/// A clock reading holds until the next one, which comes within this time.
constexpr Time kMaxClockAge = 2 * kSecond;

/// A GPU runs at most 128 kernels at once, and never at twice its rated clock.
constexpr double kMaxKernelTimePct = 128 * 100;
constexpr double kMaxFlopsPct = 200;

/// The window ends where a growing trace does, so work belongs to it by its end, not its start.
template <class Record>
bool is_in(const Window& window, const Record& record) {
  if constexpr (std::is_same_v<Record, Pause>) {
    return record.start < window.end && record.end > window.start;
  } else if constexpr (std::is_same_v<Record, ClockReading>) {
    return record.start != 0 && record.start + kMaxClockAge > window.start &&
           record.start <= window.end;
  } else if constexpr (import::kIsOneOf<Record, Range, LaunchCall>) {
    return record.start >= window.start && record.start < window.end;
  } else if constexpr (requires { record.end; }) {
    // A sample that began earlier would hold the activity of work that was left out.
    return record.start != 0 && record.end > window.start && record.end <= window.end &&
           (!std::is_same_v<Record, Sample> || record.start >= window.start);
  } else {
    return false;
  }
}

/// Gives the analysis one device's records of a window. Its shapes live as long as it does.
class DeviceFeed : public trace::UniformVisitor<DeviceFeed> {
 public:
  DeviceFeed(DeviceId device, const Window& window) : device_(device), window_(window) {}

  void send_to(Visitor& out) { out_ = &out; }

  template <class Record>
  void handle(Record record) {
    if constexpr (import::kIsOneOf<Record, Kernel, Copy, Memset, Measurement, Sample,
                                   ClockReading>) {
      if (record.device != device_) {
        return;
      }
    }
    if (is_in(window_, record) && prepare(record)) {
      trace::deliver(*out_, record);
    }
  }

  // What it has passed on.
  Time first_kernel = ~Time{0};
  bool lacks_names = false;
  bool has_tensor_samples = false;
  bool has_clocks = false;

 private:
  /// False if nothing of the record is left.
  template <class Record>
  bool prepare(Record& record) {
    if constexpr (import::kIsOneOf<Record, Measurement, Sample>) {
      record.metrics = solved_of(record.metrics);
      if (record.metrics.empty()) {
        return false;
      }
    }
    if constexpr (trace::Shaped<Record>) {
      record.shape = own_copy_of(record.shape);
    }
    if constexpr (std::is_same_v<Record, Kernel>) {
      first_kernel = std::min(first_kernel, record.start);
      record.stack.reset();  // No output shows lines, so frames are never read.
    } else if constexpr (std::is_same_v<Record, Sample>) {
      has_tensor_samples |=
          std::ranges::count(metrics_, metric::kTensorActive, &MetricValue::key) > 0;
    } else if constexpr (std::is_same_v<Record, ClockReading>) {
      has_clocks |= record.sm_mhz.has_value();
    } else if constexpr (std::is_same_v<Record, Pause>) {
      record = {std::max(record.start, window_.start), std::min(record.end, window_.end)};
    }
    return true;
  }

  /// Each metric takes a solve of its own, and no output shows the others for a kernel.
  std::span<const MetricValue> solved_of(std::span<const MetricValue> all) {
    metrics_.clear();
    std::ranges::copy_if(all, std::back_inserter(metrics_), [](const MetricValue& metric) {
      const auto is_it = [&](Field field) { return kFields.at(field).name == metric.key; };
      return std::ranges::any_of(kKernelFields, is_it) && is_possible_sample(metric.value);
    });
    return metrics_;
  }

  /// Each segment has its own copy of a shape, and the analysis must see one.
  const Shape* own_copy_of(const Shape* shape) {
    copies_.resize(std::max<std::size_t>(copies_.size(), shape->id + std::size_t{1}));
    auto& [original, copy] = copies_[shape->id];
    if (original != shape) {
      original = shape;
      copy = shapes_.intern(*shape);
      lacks_names |= shape->name == import::kNameNotReadYet;
    }
    return copy;
  }

  DeviceId device_;
  Window window_;
  Visitor* out_ = nullptr;
  trace::ShapeTable shapes_;
  std::vector<std::pair<const Shape*, const Shape*>> copies_;  // By the original's id.
  std::vector<MetricValue> metrics_;
};

std::vector<RecentKernel> kernels_of(Report& report, std::uint32_t pid, const Window& window) {
  std::vector<RecentKernel> rows;
  rows.reserve(report.kernels.size());
  for (KernelRow& kernel : report.kernels) {
    kernel.shapes = std::vector<ShapeRow>();  // The rows are kept, and memory is limited.
    RecentKernel row{std::move(kernel), pid, window};
    if (window.length() != 0 && row.time_pct() <= kMaxKernelTimePct) {
      rows.push_back(std::move(row));
    }
  }
  std::ranges::stable_sort(rows, std::greater(), &RecentKernel::time_pct);
  return rows;
}

const char* why_no_flops(const Device& device, const WindowOptions& options,
                         const DeviceFeed& seen) {
  if (!rated_tensor_mhz(device.name)) {
    return "this model's rated peak is not known";
  }
  if (!options.with_samples) {
    return "the GPU may have been shared";
  }
  if (!seen.has_tensor_samples) {
    return "tensor activity was not sampled";
  }
  return seen.has_clocks ? "the samples miss much of the steps, or hold other work"
                         : "the clocks were not recorded";
}

std::vector<RecentLoop> loops_of(const Report& report, std::uint32_t pid, const Window& window,
                                 const char* no_flops) {
  std::vector<RecentLoop> rows;
  for (const LoopRow& loop : report.loops) {
    // A lone step is timed only up to the window's end, which may cut it short.
    if (loop.count < 2 || loop.steps.empty() ||
        std::ranges::find(rows, loop.kind, &RecentLoop::kind) != rows.end()) {
      continue;
    }
    // A loop that has stopped must not look as new as the kernels that came after it.
    const Time end = std::min(loop.steps.back().start + loop.median_ns, window.end);
    rows.push_back({loop, pid, {window.start, end, window.is_burst}, no_flops});
    if (const bool is_possible = loop.flops_pct.value_or(0) <= kMaxFlopsPct; !is_possible) {
      rows.back().flops_pct.reset();
      rows.back().why_no_flops = "the recorded clocks are impossible";
    }
  }
  return rows;
}

}  // namespace

Result<Readings> recent_counters(TraceTail& trace, DeviceId device, Time span, Time now) {
  if (trace.is_between_bursts()) {
    return Status::error("the recording is between bursts");
  }
  if (const Time end = trace.end_of(trace::holds<Sample>); end + kMaxSampleAge > now) {
    const Time from = end - span;
    SampleMeans means;
    import::RecordHandler averager([&](const Sample& record) {
      if (record.device == device && record.end > std::max(from, record.start)) {
        for (const MetricValue& metric : record.metrics) {
          means.add(metric.key, metric.value, record.end - record.start);
        }
      }
    });
    trace.replay({from, end}, trace::holds<Sample>, averager);
    if (!means.empty()) {
      return means.counters();
    }
  }
  return Status::error("the recording has no recent samples");
}

WindowAnalysis analyse_window(TraceTail& trace, const Device& device, const Window& window,
                              const WindowOptions& options) {
  // NVTX ranges can name the steps, but only launch calls tie work to them.
  const bool with_ranges = options.with_steps && trace.has_any(trace::holds<Range>) &&
                           trace.has_any(trace::holds<LaunchCall>);
  const auto wanted = [&](const trace::ChunkLocation& chunk) {
    return holds<Kernel, Copy, Memset, Measurement>(chunk) ||
           (options.with_samples && holds<Sample>(chunk)) ||
           (options.with_steps && holds<ClockReading, Pause>(chunk)) ||
           (with_ranges && holds<Range, LaunchCall>(chunk));
  };
  DeviceFeed filter(device.id, window);  // First, as the analyser points to its shapes.
  analysis::Analyzer analyzer;
  Visitor& feed = analyzer.add_trace(trace.path(), {.has_launches = with_ranges});
  feed.on_process({});
  feed.on_device(device);
  filter.send_to(feed);
  const Time lead = options.with_steps ? std::min(kMaxClockAge, window.start) : 0;
  trace.replay({window.start - lead, window.end}, wanted, filter,
               [&](Time horizon) { analyzer.advance(horizon); });
  Report report = tables_of(analyzer.finish());

  Window widened = window;
  widened.start = std::min(window.start, filter.first_kernel);
  WindowAnalysis found{kernels_of(report, trace.pid(), widened), {}, filter.lacks_names};
  if (options.with_steps && !filter.lacks_names) {
    found.loops = loops_of(report, trace.pid(), widened, why_no_flops(device, options, filter));
  }
  return found;
}

WindowAnalysis analyse_outside(TraceTail& trace, const Device& device, const Window& window) {
  DeviceFeed filter(device.id, window);
  analysis::Analyzer analyzer;
  Visitor& feed = analyzer.add_trace(trace.path(), {.in_bursts = true, .is_outside = true});
  feed.on_process({});
  feed.on_device(device);
  if (!trace.replay_stacks(feed)) {
    return {.lacks_names = true};
  }
  filter.send_to(feed);
  trace.replay(window, trace::holds<ThreadSample, Sample>, filter);
  feed.on_burst({.start = window.start, .end = window.end, .outside = true});
  return {{},
          loops_of(tables_of(analyzer.finish()), trace.pid(), window,
                   "the burst was taken from outside")};
}

}  // namespace utilyze::live
