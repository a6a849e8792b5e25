#include "analysis/analyzer.h"

#include <algorithm>
#include <utility>

#include "analysis/findings/findings.h"
#include "analysis/report_builder.h"
#include "analysis/stream/first_times.h"
#include "analysis/stream/side_by_side.h"
#include "analysis/stream/trace_feed.h"

namespace utilyze::analysis {
namespace {

template <class Feeds>
void advance_together(const Feeds& feeds, Time horizon) {
  Time released = horizon;
  for (const auto& feed : feeds) {
    released = std::min(released, feed->release(horizon));
  }
  for (const auto& feed : feeds) {
    feed->advance_devices(released);
  }
}

std::uint64_t kernels_read_by(const std::vector<TraceFeed*>& feeds) {
  std::uint64_t sum = 0;
  for (const TraceFeed* feed : feeds) {
    sum += feed->kernels_read();
  }
  return sum;
}

std::pair<Time, Time> times_of(const LoopRow& loop,
                               std::pair<std::uint64_t, std::uint64_t> numbers) {
  const auto start_of = [&](auto step) {
    return step == loop.steps.end() ? kEndOfTime : step->start;
  };
  return {start_of(std::ranges::lower_bound(loop.steps, numbers.first, {}, &Step::number)),
          start_of(std::ranges::upper_bound(loop.steps, numbers.second, {}, &Step::number))};
}

std::vector<TraceFacts> facts_of(const std::vector<NamedReader>& traces,
                                 const Selection& selection) {
  std::vector<TraceFacts> all;
  Time first = kEndOfTime;
  for (const NamedReader& trace : traces) {
    all.push_back({trace.reader->remaining("launch") > 0,
                   selection.cuts_by_time() ? first_times_of(*trace.reader).work : 0});
    all.back().has_stalls = trace.reader->remaining("stall") > 0;
    first = std::min(first, all.back().first_work);
  }
  for (TraceFacts& facts : all) {
    facts.first_of_all = first;
  }
  return all;
}

}  // namespace

struct Analyzer::State {
  explicit State(Options its_options) : options(std::move(its_options)) {}

  void finish_devices(TraceFeed& feed) {
    for (DeviceResult& device : feed.finish_devices()) {
      builder.add(std::move(device));
    }
  }

  Options options;
  Registry registry{options.selection};
  ReportBuilder builder{options, registry.metrics, registry.ranges, registry.stacks};
  std::vector<std::unique_ptr<TraceFeed>> feeds;
};

Analyzer::Analyzer(const Options& options) : state_(std::make_unique<State>(options)) {}

Analyzer::~Analyzer() = default;

Visitor& Analyzer::add_trace(std::string path, const TraceFacts& facts) {
  const auto position = static_cast<std::uint32_t>(state_->feeds.size());
  return *state_->feeds.emplace_back(std::make_unique<TraceFeed>(state_->registry, state_->options,
                                                                 position, std::move(path), facts));
}

void Analyzer::advance(Time horizon) { advance_together(state_->feeds, horizon); }

Report Analyzer::finish() {
  advance(kEndOfTime);
  std::vector<TraceResult> traces;
  for (const auto& feed : state_->feeds) {
    state_->finish_devices(*feed);
    traces.push_back(feed->take_result());
  }
  Report report = state_->builder.build(traces);
  Diagnosis diagnosis = diagnose(report);
  report.findings = std::move(diagnosis.findings);
  report.unchecked = std::move(diagnosis.unchecked);
  return report;
}

Report Analyzer::read(const std::vector<NamedReader>& traces,
                      const std::vector<TraceFacts>& facts) {
  const Options& options = state_->options;
  double kernels = 1;
  std::vector<TraceReader*> readers;
  std::vector<std::vector<std::string>> ties;
  for (std::size_t index = 0; index < traces.size(); ++index) {
    TraceReader& reader = *traces[index].reader;
    kernels += static_cast<double>(reader.remaining("kernel"));
    Visitor& feed = add_trace(traces[index].path, facts[index]);
    while (reader.horizon() == 0 && reader.read_next(feed)) {
    }
    readers.push_back(&reader);
    ties.push_back(state_->feeds[index]->ties());
  }
  std::uint64_t kernels_read = 0;
  std::vector<TraceFeed*> solving;  // The last group, while the next is read.
  for (const auto& [first, members] : groups_of(ties)) {
    std::vector<TraceFeed*> feeds;
    for (const std::size_t index : members) {
      feeds.push_back(state_->feeds[index].get());
    }
    read_side_by_side(readers, members, [&](Time horizon, std::size_t index) {
      advance_together(feeds, horizon);
      if (options.progress) {
        options.progress(static_cast<double>(kernels_read + kernels_read_by(feeds)) / kernels);
      }
      return state_->feeds[index].get();
    });
    std::ranges::for_each(feeds, &TraceFeed::close);
    kernels_read += kernels_read_by(feeds);
    for (TraceFeed* feed : std::exchange(solving, feeds)) {
      state_->finish_devices(*feed);
    }
  }
  return finish();
}

Report analyze(const std::vector<NamedReader>& traces, const Options& options) {
  std::vector<TraceFacts> facts = facts_of(traces, options.selection);
  if (!options.selection.steps) {
    return Analyzer(options).read(traces, facts);
  }
  // When a step begins is known only once the whole trace has been read.
  const Options of_everything{.selection = {.communication = options.selection.communication},
                              .progress = options.progress,
                              .keep_all_steps = true};
  const Report everything = Analyzer(of_everything).read(traces, facts);
  for (std::size_t index = 0; index < traces.size(); ++index) {
    traces[index].reader->rewind();
    for (const auto& [local, id] : everything.device_ids[index]) {
      if (const auto loop = std::ranges::find(everything.loops, id, &LoopRow::device);
          loop != everything.loops.end()) {
        facts[index].steps[local] = times_of(*loop, *options.selection.steps);
      }
    }
  }
  Report report = Analyzer(options).read(traces, facts);
  if (!report.why_empty.empty() && report.loops.empty()) {
    report.why_empty =
        everything.loops.empty()
            ? "no loop was found, so there are no steps"
            : "the last step is number " + std::to_string(everything.loops.front().count);
  }
  return report;
}

}  // namespace utilyze::analysis
