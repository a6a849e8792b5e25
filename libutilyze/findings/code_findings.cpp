// The findings that blame a habit of a kernel's own code.
#include <fmt/format.h>

#include "findings/rules.h"
#include "findings/suspects.h"
#include "report/units.h"
#include "trace/unit_counters.h"

namespace utilyze {

Finding last_wave(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels end with a wave of blocks that leaves SMs empty.",
       .source = Source::kBound,
       .next_step = "Make the grid a multiple of what the GPU holds at once, or many times "
                    "that: use smaller blocks, or a grid-stride loop."},
      [](const ShapeRow& shape) {
        return fmt::format("{}, of which an SM holds {}; SM active {}",
                           counted(volume(shape.grid), "block"),
                           shape.occupancy.value_or(Occupancy{}).blocks_per_sm,
                           in_percent(shape.counters[metric::kSmActive]));
      });
}

Finding bank_conflicts(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels keep shared memory busy with few instructions, as bank "
                  "conflicts do.",
       .source = Source::kBound,
       .next_step = "Pad each row of the tile by one word, or swizzle its index, so that "
                    "a warp's threads use different banks."},
      counter_facts("shared memory {}, issue {}", metric::kSharedActive, metric::kIssueActive));
}

Finding divergence(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels issue all that the SMs can, but for few threads of each warp.",
       .source = Source::kBound,
       .next_step = "Let a warp's threads take the same branch: sort the work by its "
                    "kind, or branch on the warp's index instead of the thread's."},
      [](const ShapeRow& shape) {
        return fmt::format("about {:.0f} of 32 threads a warp, issue {}",
                           shape.counters.threads_per_warp().value_or(0),
                           in_percent(shape.counters[metric::kIssueActive]));
      });
}

Finding fp64(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels are held back by the FP64 units, although neither their names "
                  "nor their parameters mention doubles.",
       .source = Source::kBound,
       .next_step = "If they need no doubles, write constants as 0.5f, and call sinf and "
                    "its like."},
      counter_facts("FP64 {}", metric::kFp64Active));
}

Finding uncoalesced(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels keep the caches far busier than their threads' data needs, as "
                  "uncoalesced access does.",
       .source = Source::kBound,
       .next_step = "Let neighbouring threads read neighbouring addresses: keep each field "
                    "in an array of its own, or let threadIdx.x, or a Triton tile, run along "
                    "the last index."},
      counter_facts("fetch {}, delivery {}, L1 {}, issue {}, DRAM {}", metric::kFetchActive,
                    metric::kDeliveryActive, metric::kL1Active, metric::kIssueActive,
                    metric::kDramActive));
}

Finding atomics(const Suspects& suspects) {
  return suspects.finding(
      {.message = "Kernels wait for atomics on global memory.",
       .source = Source::kBound,
       .next_step = "Add up within each warp or block first, or keep a copy in shared "
                    "memory, and let one thread make the atomic."},
      counter_facts("atomics {} in the busiest slice of L2, all of L2 {}", metric::kAtomicsActive,
                    metric::kL2Active));
}

}  // namespace utilyze
