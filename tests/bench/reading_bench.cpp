// The speed of everything that needs no GPU: scripts/bench reading.
#include <benchmark/benchmark.h>

#include <random>

#include "support/recorded.h"
#include "support/simulation.h"

namespace utilyze::test {
namespace {

/// Steps that each launch every shape once, in order or shuffled, with 3% jitter.
void simulate(Simulation& run, std::size_t shapes, std::size_t launches, bool shuffled) {
  std::mt19937 random(1);
  std::vector<Truth> step;
  step.reserve(shapes);
  while (step.size() < shapes) {
    step.push_back({"kernel_" + std::to_string(step.size()), 5000 + random() % 60'000,
                    static_cast<double>(random() % 101), static_cast<double>(random() % 101)});
  }
  for (std::size_t done = 0; done < launches; done += shapes) {
    if (shuffled) {
      std::ranges::shuffle(step, random);
    }
    for (Truth kernel : step) {
      kernel.duration += random() % (kernel.duration / 32);
      run.run(kernel, 1000 + random() % 1000);
    }
  }
}

std::string encoded(const Simulation& run, bool with_samples) {
  return encode([&](Visitor& out, const auto&) {
    run.deliver(out, 1'000'000, [=](std::size_t) { return with_samples; });
  });
}

void write_kernels(benchmark::State& state) {
  constexpr std::int64_t kLaunches = 2'000'000;
  Simulation run;
  simulate(run, 100, kLaunches, false);
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(encoded(run, false));
  }
  state.SetItemsProcessed(state.iterations() * kLaunches);
}
BENCHMARK(write_kernels)->Unit(benchmark::kMillisecond);

void report(benchmark::State& state) {
  Simulation run;
  simulate(run, state.range(0), state.range(1), state.range(2) != 0);
  const std::vector<std::string> traces{encoded(run, true)};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(report_of_bytes(traces));
  }
  state.SetItemsProcessed(state.iterations() * state.range(1));
}
BENCHMARK(report)
    ->ArgNames({"shapes", "kernels", "shuffled"})
    ->Args({100, 2'000'000, 0})
    ->Args({10'000, 200'000, 0})
    ->Args({10'000, 200'000, 1})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace utilyze::test
