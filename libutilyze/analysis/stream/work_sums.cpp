#include "analysis/stream/work_sums.h"

#include <algorithm>
#include <map>

namespace utilyze::analysis {
namespace {

// What a kernel waited for its predecessor, and its counters, are known only for its shape. So its
// contexts share those by their time.
Measures measures_of(const SubjectResult& subject, const CounterSums& counters,
                     const ContextWork& work) {
  const double part = share(work.total_ns, subject.durations.total()) / 100;
  const std::uint64_t ns =
      subject.charged ? whole(part * static_cast<double>(subject.charged_ns())) : work.total_ns;
  if (subject.shape == nullptr) {
    return {.transfer_count = work.count,
            .transfer_ns = ns,
            .loading_ns = std::min(work.startup_ns, ns)};
  }
  const SubjectEstimate& sampled = subject.counters.sampled;
  Measures measures{
      .kernel_count = work.count,
      .kernel_ns = ns,
      .recorded_ns = work.total_ns,
      .inseparable_ns = sampled.inseparable ? work.total_ns : 0,
      .pooled_ns = sampled.pooled ? work.total_ns : 0,
      .startup_ns = whole(share(work.startup_ns, work.total_ns) / 100 * static_cast<double>(ns)),
      .counter_sums = counters.over(static_cast<double>(work.total_ns))};
  measures.add_limit(subject.assessment.bottleneck, ns);
  measures.savings.add(subject.assessment.savings,
                       share(work.total_ns - work.startup_ns, subject.durations.total()) / 100);
  return measures;
}

}  // namespace

void WorkSums::add_lengths(SubjectResult& subject, std::uint32_t shape) {
  lengths_.resize(work_.shapes.size());
  auto& [recorded, charged, startup] = lengths_[shape];
  startup.merge(subject.startup);
  if (subject.charged && !charged) {
    charged = recorded;
  }
  if (charged) {
    charged->merge(subject.charged ? *subject.charged : subject.durations);
  }
  if (recorded.count() == 0) {
    recorded = std::move(subject.durations);
  } else {
    recorded.merge(subject.durations);
  }
}

void WorkSums::add_subject(SubjectResult& subject, std::span<const ContextWork> parts) {
  std::uint32_t kernel = Entry::kNone;
  std::uint32_t shape = Entry::kNone;
  if (const Shape* launched = subject.shape) {
    kernel = work_.kernel_named(launched->name);
    shape = work_.shape_of(
        kernel, {launched->grid, launched->block, launched->shared_bytes, launched->registers,
                 subject.counters.geometry.occupancy, launched->local_bytes});
    work_.kernels[kernel].add_kernel({{}, {}, subject.first_start, {}, subject.origin});
    work_.shapes[shape].add({.measured_launches = subject.counters.measured_launches,
                             .means = subject.counters.exact_means});
  }
  const CounterSums counters = subject.counters.sums(1);
  const auto add_part = [&](const ContextWork& part) {
    if (part.count > 0) {
      Measures measures = measures_of(subject, counters, part);
      const StackId stack = work_.contexts[part.context].stack;
      measures.backward_ns = stacks_.is_backward(stack) ? measures.gpu_ns() : 0;
      measures.call_count = work_.contexts[part.context].begins_call ? part.count : 0;
      profile_.has_stacks = profile_.has_stacks || stacks_.has_source(stack);
      work_.at(kernel, shape, part.context).add(measures);
    }
  };
  ContextWork rest{.count = subject.durations.count(),
                   .total_ns = subject.durations.total(),
                   .startup_ns = subject.startup.total()};
  for (const ContextWork& part : parts) {
    add_part(part);
    rest.count -= part.count;
    rest.total_ns -= std::min(part.total_ns, rest.total_ns);
    rest.startup_ns -= std::min(part.startup_ns, rest.startup_ns);
  }
  add_part(rest);
  if (shape != Entry::kNone) {
    add_lengths(subject, shape);
  }
}

void WorkSums::add(std::span<SubjectResult> subjects, std::span<ContextWork> in_contexts) {
  std::ranges::stable_sort(in_contexts, {}, &ContextWork::subject);
  for (std::uint32_t number = 0; number < subjects.size(); ++number) {
    if (SubjectResult& subject = subjects[number]; subject.durations.count() > 0) {
      add_subject(subject,
                  std::ranges::equal_range(in_contexts, number, {}, &ContextWork::subject));
    }
  }
}

void WorkSums::add(const StackSums& idle, StackSums startup_idle, const StackSums& held_at_peak) {
  // In order, so that a summary comes out the same every time.
  std::map<StackId, Measures> by_stack;
  for (const auto& [stack, ns] : idle) {
    by_stack[stack].idle_ns = ns;
    by_stack[stack].startup_idle_ns = std::min(startup_idle[stack], ns);
  }
  for (const auto& [stack, bytes] : held_at_peak) {
    if (bytes > 0) {
      by_stack[stack].peak_bytes = bytes;
    }
  }
  for (const auto& [stack, measures] : by_stack) {
    work_.at(Entry::kNone, Entry::kNone, work_.contexts.of_stack(stack)).add(measures);
  }
}

namespace {

void set_startup(ShapeRecord& shape, const Durations& all, const Durations& startup, double scale) {
  const Trimmed steady = startup.count() < all.count() ? all.without(startup).trimmed() : Trimmed{};
  shape.startup_count = startup.count();
  shape.startup_ns = whole(scale * static_cast<double>(startup.total()));
  shape.without_startup = {scale * steady.total_ns, scale * scale * steady.variance};
}

}  // namespace

// A kernel's median is that of all its launches, but outliers are trimmed within each shape.
void WorkSums::finish() {
  std::vector<std::vector<std::uint32_t>> shapes_of(work_.kernels.size());
  for (std::uint32_t number = 0; const ShapeRecord& shape : work_.shapes) {
    shapes_of[shape.kernel].push_back(number++);
  }
  for (auto numbers = shapes_of.begin(); KernelRecord& kernel : work_.kernels) {
    Durations all;
    Durations all_charged;
    for (const std::uint32_t number : *numbers) {
      const auto [recorded, charged, startup] = std::exchange(lengths_[number], {});
      ShapeRecord& shape = work_.shapes[number];
      shape.trimmed = recorded.trimmed();
      shape.charged_trimmed = charged ? charged->trimmed() : shape.trimmed;
      const double scale = charged ? share(charged->total(), recorded.total()) / 100 : 1;
      if (startup.count() > 0) {
        // What a launch waited for its predecessor is known only for the shape.
        set_startup(shape, recorded, startup, scale);
      }
      kernel.add(shape);
      kernel.timing = shape.timing = recorded.timing();
      kernel.charged = shape.charged = charged ? charged->timing() : shape.timing;
      const Durations& charged_lengths = charged ? *charged : recorded;
      if (numbers->size() > 1) {
        all.merge(recorded);
        all_charged.merge(charged_lengths);
      }
    }
    if (numbers->size() > 1) {
      kernel.timing = all.timing();
      kernel.charged = all_charged.timing();
    }
    ++numbers;
  }
}

}  // namespace utilyze::analysis
