// The findings that blame kernels.
#include <fmt/format.h>

#include <algorithm>

#include "findings/program.h"
#include "findings/rules.h"
#include "findings/suspects.h"
#include "report/kernel_kind.h"
#include "report/units.h"
#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze {
namespace {

/// Whether it is the grid that gives each SM few warps, though more would fit.
bool grid_is_thin(const ShapeRow& shape, const Report& report) {
  std::uint64_t sms = 0;
  for (const DeviceRow& device : report.devices) {
    sms = std::max<std::uint64_t>(sms, device.sm_count.value_or(0));
  }
  return !shape.occupancy || volume(shape.grid) < sms * shape.occupancy->blocks_per_sm;
}

/// What holds a shape's occupancy down, and what to do about it.
std::pair<std::string, const char*> occupancy_cause(const ShapeRow& shape, const Report& report) {
  if (!shape.occupancy || grid_is_thin(shape, report)) {
    return {fmt::format("its grid has only {} of {}", counted(volume(shape.grid), "block"),
                        counted(volume(shape.block), "thread")),
            "Launch more threads: more blocks, or larger ones."};
  }
  const std::string fitting = counted(shape.occupancy->blocks_per_sm, "block") + " an SM";
  if (shape.occupancy->limiter == OccupancyLimiter::kRegisters) {
    return {fmt::format("{} registers a thread allow {}", shape.registers.value_or(0), fitting),
            "Use fewer registers (__launch_bounds__, less unrolling), or split the kernel."};
  }
  if (shape.occupancy->limiter == OccupancyLimiter::kSharedMemory) {
    return {fmt::format("{} of shared memory a block allows {}",
                        bytes(shape.shared_bytes.value_or(0)), fitting),
            "Use less shared memory a block, or more threads for the same amount."};
  }
  return {fmt::format("a block size of {} allows {}", volume(shape.block), fitting),
          "Use blocks of 128 to 256 threads."};
}

/// What little is known of a kernel whose limit is not.
std::string clue_to(const Report& report, const KernelRow& kernel, const ShapeRow& shape) {
  const Stalls& stalls = kernel.stalls;
  if (!stalls.is_measured()) {
    if (!shape.bottleneck) {
      return "no counters";
    }
    return shape.counters[metric::kL2Active]
               ? "no counted unit is near its peak"
               : "no counted unit is near its peak, but L2 was not counted for it";
  }
  std::string clue = fmt::format("main stall {} ({:.0f}%)", stalls.reasons.front().reason,
                                 share(stalls.reasons.front().samples, stalls.samples));
  if (!stalls.lines.empty()) {
    clue += fmt::format(", hottest line {} ({:.0f}%)", report.lines.place(stalls.lines.front().at),
                        share(stalls.lines.front().samples, stalls.samples));
  }
  return clue;
}

KernelKind worst_kind(const Suspects& suspects) {
  return kind_of(suspects.list.front().kernel->name);
}

/// For a kernel whose launch the user cannot change.
std::string advice_on_a_librarys(const Suspects& suspects, const char* words) {
  const bool can_compile = !is_compiled(suspects.report);
  if (worst_kind(suspects).fixed_grid) {
    return fmt::format(
        "A library chose this grid by the number of channels or weights, whatever the batch. {}",
        can_compile ? "torch.compile makes its own kernels for most such operators."
                    : "Only another operator or layout changes it.");
  }
  return fmt::format("{}{}.", words,
                     can_compile ? ", or fuse them into their neighbours (torch.compile)" : "");
}

}  // namespace

Finding small_grid(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels have too few blocks to reach every SM.",
       .source = Source::kBound,
       .next_step =
           worst_kind(suspects).library || worst_kind(suspects).generated
               ? advice_on_a_librarys(
                     suspects,
                     "A library chose these launches for small tensors. Use a larger batch")
               : "Split the work into more blocks, batch it, fuse it into its neighbours, "
                 "or run independent launches on several streams."},
      [](const ShapeRow& shape) {
        return fmt::format("{}, SM active {}", counted(volume(shape.grid), "block"),
                           in_percent(shape.counters[metric::kSmActive]));
      });
}

Finding low_occupancy(const Suspects& suspects) {
  const ShapeRow& worst = suspects.worst();
  const std::optional<Value> dram = worst.counters.memory_sol();
  return suspects.finding(
      {.message = "Kernels keep too few warps on each SM to hide their waits.",
       .source = dram && worst.counters[metric::kIssueActive] ? dram->source : Source::kBound,
       .next_step =
           worst_kind(suspects).library || worst_kind(suspects).generated
               ? advice_on_a_librarys(suspects,
                                      "A library chose these launches for the problem's size. Use "
                                      "a larger batch, make several small products one")
               : occupancy_cause(worst, suspects.report).second},
      [&](const ShapeRow& shape) {
        return fmt::format("warps active {}; {}", in_percent(shape.counters[metric::kWarpsActive]),
                           occupancy_cause(shape, suspects.report).first);
      });
}

Finding bandwidth_bound(const Suspects& suspects) {
  const std::optional<Value> dram = suspects.worst().counters.memory_sol();
  const char* advice =
      is_compiled(suspects.report)
          ? "Move fewer bytes: use a narrower type, or smaller tensors."
          : "Move fewer bytes: fuse neighbouring kernels (torch.compile), or use a narrower type.";
  if (const KernelKind kind = worst_kind(suspects); kind.matrix && !kind.generated) {
    advice =
        "These products mostly read their matrices: use a narrower type for them, or a larger "
        "batch for each read.";
  }
  return suspects.finding(
      {.message =
           "Kernels are held back by memory bandwidth; half the bytes would halve their time.",
       .source = dram ? dram->source : Source::kSampled,
       .next_step = advice},
      counter_facts("DRAM {}", metric::kDramActive));
}

Finding tensor_cores_unused(const Suspects& suspects) {
  const bool has_only_fp16 =
      std::ranges::any_of(suspects.report.devices, [](const DeviceRow& device) {
        return device.compute_major == 7U || device.name.find("V100") != std::string::npos;
      });
  return suspects.finding(
      {.message =
           "Matrix products run on the plain arithmetic units, and leave the tensor cores idle.",
       .source = Source::kBound,
       .next_step =
           has_only_fp16
               ? "If the results allow it, use FP16 (torch.autocast, with a GradScaler for "
                 "training). This GPU's tensor cores take no other floating-point type."
               : "If the results allow it, use BF16 or FP16 (torch.autocast), or TF32 "
                 "(torch.set_float32_matmul_precision(\"high\"))."},
      [](const ShapeRow& shape) {
        const std::optional<Value> tensor = shape.counters[metric::kTensorActive];
        return tensor ? "tensor " + in_percent(tensor) : "FP32 by its name";
      });
}

Finding unexplained(const Suspects& suspects) {
  const Report& report = suspects.report;
  Finding finding{.message = "Most of the time is in kernels whose limit this trace cannot tell."};
  if (report.amd_only) {
    finding.next_step =
        "Run ROCm Compute Profiler on the first: rocprof-compute profile -n run -k NAME -- APP";
  } else if (suspects.list.front().kernel->stalls.is_measured()) {
    finding.next_step =
        "--name lists a kernel's stalls and source lines. The counters that name a limit come from "
        "a run without --counters stalls.";
  } else if (const Counters& counters = suspects.worst().counters; suspects.worst().bottleneck) {
    if (!counters[metric::kL2Active] || !counters[metric::kSharedActive]) {
      finding.next_step =
          "They may wait on caches, shared memory, atomics or FP64, which were not counted for "
          "them. UTILYZE_COUNTERS=exact counts those, and UTILYZE_COUNTERS=stalls says what "
          "they wait for.";
    } else if (!counters[metric::kFp64Active] || !counters[metric::kSfuActive]) {
      const bool has_fp64 = counters[metric::kFp64Active].has_value();
      finding.next_step = fmt::format(
          "They wait for their own loads, or for {}special functions such as exp. "
          "UTILYZE_METRICS={}sfu_active counts those, and UTILYZE_COUNTERS=stalls says what they "
          "wait for.",
          has_fp64 ? "" : "FP64 or ", has_fp64 ? "" : "fp64_active,");
    } else {
      finding.next_step =
          "They wait, most likely for their own loads. utilyze run --counters stalls says for "
          "what, and at which source lines.";
    }
  } else if (std::ranges::any_of(report.devices, [](const DeviceRow& device) {
               return device.sampled_pct.has_value();
             })) {
    finding.next_step =
        "The samples cannot tell these kernels apart. Record again with UTILYZE_COUNTERS=exact.";
  } else {
    finding.next_step =
        "The trace lacks counters for them. Record with utilyze run; utilyze doctor says whether "
        "this machine allows counters.";
  }
  if (!report.amd_only && std::ranges::any_of(report.devices, is_amd_gpu, &DeviceRow::name)) {
    finding.next_step += " On the AMD GPUs, use rocprof-compute instead.";
  }
  return suspects.finding(finding, [&](const ShapeRow& shape) {
    return clue_to(report, *std::ranges::find(suspects.list, &shape, &Suspect::shape)->kernel,
                   shape);
  });
}

}  // namespace utilyze
