// A loop that was found, and the evidence for calling it what it is called.
#pragma once

#include <span>
#include <vector>

#include "analysis/steps/candidates.h"
#include "analysis/steps/frame_roles.h"
#include "profile/steps.h"

namespace utilyze::analysis {

struct Loop {
  Candidate marks;
  LoopKind kind = LoopKind::kStep;
  const Recurrence* outer = nullptr;  ///< A pass that holds one of its marks is not timed.
  bool shares_time = false;           ///< Its passes' time is also that of an earlier loop's.
  std::optional<Interval> last{};     ///< Its last pass, if that ends before the process's work.
  bool last_is_whole = false;         ///< It is known when the next pass would have begun.
};

/// A loop of up to this many passes through a model, with other work after them, is one step.
inline constexpr double kMaxPassesInAStep = 8.5;

/// Whether the loop's body is a whole pass through a model, and not one of its layers.
bool is_whole_pass(const Candidate& loop);
bool is_transformer_layer(const Candidate& loop);
/// Whether the loop runs one size after another, as a benchmark or an autotuner does. It then has
/// no usual step.
bool is_sweep(const Candidate& loop);
/// Whether each pass gives each sequence one more token. `outer` may be null.
bool decodes(const Candidate& loop, const Candidate* outer, const StackRole& role = {});
/// Whether its passes are large and small in turn.
bool alternates(const Candidate& loop);
/// Whether tokens were picked for batches of one size only. Under continuous batching they are not.
bool has_one_batch_size(std::span<const KernelHistory> kernels);
/// Whether the inner loop's iterations take turns at different work, as a generator and a
/// discriminator do, and the outer loop holds one turn of each.
bool takes_turns(const Candidate& inner, const Candidate& outer);

}  // namespace utilyze::analysis
