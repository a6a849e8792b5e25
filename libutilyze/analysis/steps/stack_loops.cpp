#include "analysis/steps/stack_loops.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "base/arithmetic.h"

namespace utilyze::analysis {
namespace {

using enum KernelMix::Part;
using Node = CallTree::Node;

/// A loop with less of both the launches and their time is not listed.
constexpr double kMinShare = 0.1;
/// A statement of several lines enters its first line twice. A real inner loop has more passes.
constexpr double kMinInnerPasses = 2.5;
/// Rollouts that take this share of the time make the optimiser's steps only part of a step.
constexpr double kMinRolloutShare = 0.3;

/// Work of less than this share of an inner pass is what logging takes.
constexpr double kMinOwnWork = 0.25;
constexpr double kMinOwnLaunches = 5;
/// Training comes first unless another loop has this many times its work.
constexpr double kWeightOfTraining = 3;

/// The launches within a node, those of the nodes within it included.
struct Load {
  double work = 0;
  double launches = 0;
  double in_model = 0;  ///< Of the launches.

  void add(const Load& more) {
    *this = {work + more.work, launches + more.launches, in_model + more.in_model};
  }
};

/// The lines that are entered once in each pass of one loop.
struct Body {
  std::vector<std::uint32_t> lines;  ///< Nodes. A pass begins with the first.
  Candidate passes;
  Load load{};
  bool is_in_model = true;  ///< All its lines are those of a model's forward().
};

bool overlap(const Candidate& first, const Candidate& second) {
  // The last pass has no mark at its end.
  const auto end = [](const Candidate& loop) { return loop.end() + loop.launches; };
  return first.first() < end(second) && second.first() < end(first);
}

bool holds(const Candidate& outer, const Candidate& inner) {
  return overlap(outer, inner) && inner.marks() >= kMinInnerPasses * outer.marks();
}

bool begins_before(const Candidate& first, const Candidate& second) {
  return first.recurrence->first().time < second.recurrence->first().time;
}

double passes_in(const Candidate& outer, const Candidate& inner) {
  return inner.marks() / outer.marks();
}

/// If so, the outer loop may be only a condition in the inner one's body, such as `i % 100 == 0`.
bool has_fixed_count(const Candidate& outer) { return outer.alike_share > 0.6; }

/// For an outer loop with a fixed count.
bool has_work_of_its_own(const Candidate& outer, const Candidate& inner) {
  const double pass = inner.covered_work / std::max(inner.regular_count, 1.0);
  return outer.mean_work() > (passes_in(outer, inner) + kMinOwnWork) * pass;
}

}  // namespace

bool is_round(const Candidate& outer, const Candidate& inner, bool runs_a_model) {
  return passes_in(outer, inner) > kMaxPassesInAStep &&
         (runs_a_model || (has_fixed_count(outer) &&
                           !(begins_before(outer, inner) && has_work_of_its_own(outer, inner))));
}

namespace {

class StackLoops {
 public:
  StackLoops(const CallTree& tree, std::span<const KernelHistory> kernels)
      : nodes_(tree.nodes()), kernels_(kernels), loads_(nodes_.size()) {
    add_up_loads();
    find_bodies();
    if (tree.updates() > 0 && !add_training(tree)) {
      return;
    }
    close_nest(kWeightOfTraining);
    while (!bodies_.empty()) {
      add_nest();
      close_nest(1);
    }
  }

  [[nodiscard]] std::vector<Loop> all() const {
    std::vector<Loop> joined;
    for (const auto& [weight, nest] : nests_) {
      joined.insert(joined.end(), nest.begin(), nest.end());
    }
    return joined;
  }

 private:
  void close_nest(double weight) {
    if (!loops_.empty()) {
      const Candidate& main = loops_.front().marks;
      nests_.emplace(weight * main.mean_work() * main.marks(), std::exchange(loops_, {}));
    }
  }

  void add_up_loads() {
    std::map<std::uint32_t, double> by_lane;
    for (std::size_t number = nodes_.size(); number-- > 1;) {
      const Node& node = nodes_[number];
      loads_[number].add({node.work, node.launches, node.in_model});
      loads_[node.parent].add(loads_[number]);
      by_lane[node.lane] += node.launches;
    }
    if (!by_lane.empty()) {
      main_lane_ =
          std::ranges::max_element(by_lane, {}, [](auto lane) { return lane.second; })->first;
    }
  }

  [[nodiscard]] double share_of(const Load& load) const {
    return std::max(share(load.work, loads_[0].work), share(load.launches, loads_[0].launches)) /
           100;
  }
  [[nodiscard]] const CallTree::Passes& passes_of(std::uint32_t node) const {
    return *nodes_[node].passes;
  }
  [[nodiscard]] Candidate candidate(std::uint32_t node,
                                    Recurrence CallTree::Passes::* which) const {
    Candidate loop = with_body(candidate_of(passes_of(node).*which, StepSource::kStacks));
    loop.stack = nodes_[node].frame.stack;
    return loop;
  }
  [[nodiscard]] Candidate after_updates(const Body& body) const {
    return candidate(body.lines.front(), &CallTree::Passes::after_updates);
  }
  [[nodiscard]] const StackRole& role_of(const Body& body) const {
    return nodes_[*std::ranges::max_element(
                      body.lines, {}, [&](std::uint32_t line) { return loads_[line].launches; })]
        .frame.role;
  }
  [[nodiscard]] bool lies_within(std::uint32_t node, std::uint32_t caller) const {
    while (node > caller) {
      node = nodes_[node].parent;
    }
    return node == caller;
  }
  [[nodiscard]] static bool runs_a_model(const Body& body) {
    return body.passes.has(kProducts) &&
           (is_whole_pass(body.passes) || 2 * body.load.in_model > body.load.launches);
  }

  /// The lines in loops, the earliest first. Work on a side stream runs out of step with the rest.
  [[nodiscard]] std::vector<std::uint32_t> lines_in_loops() const {
    std::vector<std::uint64_t> calls(nodes_.size(), UINT64_MAX);
    for (const Node& node : nodes_) {
      calls[node.parent] =
          node.entries > 0 ? std::min(calls[node.parent], node.entries) : calls[node.parent];
    }
    // Passes that take turns at several streams show in none of them.
    std::map<StackId, double> elsewhere;
    for (std::uint32_t number = 0; const Node& node : nodes_) {
      elsewhere[node.frame.stack] +=
          node.passes && node.lane != main_lane_ ? loads_[number].launches : 0;
      ++number;
    }
    std::vector<std::uint32_t> lines;
    for (std::uint32_t number = 0; const Node& node : nodes_) {
      // A loop within a model is over its layers.
      const bool is_layer = node.frame.role.in_model && node.entries > calls[node.parent] + 1;
      if (node.passes && node.passes->entries.marks() >= 2 && !is_layer &&
          node.lane == main_lane_) {
        if (share_of(loads_[number]) >= kMinShare &&
            1.5 * elsewhere[node.frame.stack] > loads_[number].launches && node.entries > 2) {
          return {};
        }
        lines.push_back(number);
      }
      ++number;
    }
    std::ranges::stable_sort(
        lines, {}, [&](std::uint32_t line) { return passes_of(line).entries.first().time; });
    return lines;
  }

  /// A statement of several lines goes back to its first line after each of the others.
  [[nodiscard]] bool is_one_statement(const Body& first_line, const Body& others) const {
    const double entries = std::round(passes_in(others.passes, first_line.passes));
    const auto siblings = std::ranges::count_if(others.lines, [&](std::uint32_t line) {
      return nodes_[line].parent == nodes_[first_line.lines.front()].parent;
    });
    return first_line.lines.size() == 1 && entries >= 2 &&
           entries <= static_cast<double>(siblings) + 1 &&
           std::abs(first_line.passes.marks() - entries * others.passes.marks()) <= entries;
  }

  void find_bodies() {
    lines_ = lines_in_loops();
    for (const std::uint32_t line : lines_) {
      const Recurrence& entries = passes_of(line).entries;
      const auto marks = static_cast<double>(entries.marks());
      auto body = std::ranges::find_if(bodies_, [&](const Body& other) {
        const Candidate& loop = other.passes;
        return std::abs(loop.marks() - marks) <= std::max(0.02 * marks, 1 + loop.interruptions()) &&
               entries.first().launch <= loop.recurrence->second_launch();
      });
      if (body == bodies_.end()) {
        body = bodies_.insert(body, {{}, candidate(line, &CallTree::Passes::entries)});
      }
      if (std::ranges::none_of(body->lines, [&](auto other) { return lies_within(line, other); })) {
        body->load.add(loads_[line]);
      }
      body->lines.push_back(line);
      body->is_in_model = body->is_in_model && nodes_[line].frame.role.in_model;
    }
    std::erase_if(bodies_, [&](const Body& body) {
      return body.passes.marks() < 3 || body.passes.launches == 0 ||
             only_sets_up(body.passes, loads_[0].work);
    });
    const std::vector<Body> found = bodies_;
    std::erase_if(bodies_, [&](const Body& body) {
      return std::ranges::any_of(found,
                                 [&](const Body& other) { return is_one_statement(body, other); });
    });
    std::ranges::stable_sort(bodies_, {}, [](const Body& body) { return body.passes.marks(); });
  }

  /// The innermost loop around `inner` that is entered for more than a condition in its body.
  [[nodiscard]] const Body* loop_around(const Body& inner) const {
    const auto rank = [&](const Body& outer) {
      const bool is_around =
          holds(outer.passes, inner.passes) &&
          (begins_before(outer.passes, inner.passes) || !has_fixed_count(outer.passes) ||
           has_work_of_its_own(outer.passes, inner.passes));
      return is_around && outer.passes.mean_work() * outer.passes.marks() >= inner.load.work / 2
                 ? outer.passes.marks()
                 : 0;
    };
    const auto found = std::ranges::max_element(bodies_, {}, rank);
    return found != bodies_.end() && rank(*found) > 0 ? &*found : nullptr;
  }

  /// The line that is first entered after each step of the optimiser.
  [[nodiscard]] std::optional<Candidate> optimiser_steps() const {
    const auto count = [&](std::uint32_t line) { return passes_of(line).after_updates.marks(); };
    std::uint64_t most = 0;
    for (const std::uint32_t line : lines_) {
      most = std::max(most, count(line));
    }
    // What follows the optimiser in a pass is entered once more, and later.
    const auto first = std::ranges::find_if(lines_, [&](std::uint32_t line) {
      return count(line) >= 2 && count(line) + 1 + most / 50 >= most;
    });
    return first == lines_.end()
               ? std::nullopt
               : std::optional(candidate(*first, &CallTree::Passes::after_updates));
  }

  /// Returns false if no line marks the optimiser's steps, as when a graph replays them, or a
  /// branch is taken in only some of them.
  bool add_training(const CallTree& tree) {
    std::optional<Candidate> steps = optimiser_steps();
    if (!steps) {
      return tree.updates() < 3;
    }
    const auto exceeds = [&](std::uint64_t updates) {
      return static_cast<double>(updates) > 1.5 * steps->marks() + 1 + steps->interruptions();
    };
    if (exceeds(tree.most_updates_at_a_line()) ||
        (exceeds(tree.updates()) && !steps->is_regular())) {
      return false;
    }
    // Two optimisers may take turns at one line.
    const auto pairs = std::ranges::find_if(bodies_, [&](const Body& body) {
      return overlap(body.passes, *steps) &&
             std::abs(2 * body.passes.marks() - steps->marks()) <= 2 &&
             (alternates(*steps) || takes_turns(*steps, body.passes));
    });
    steps = pairs == bodies_.end() ? *steps : pairs->passes;
    trains_ = true;
    loops_.push_back({*steps, LoopKind::kOptimiserStep});
    const auto micro_batches =
        std::ranges::find_if(bodies_ | std::views::reverse, [&](const Body& body) {
          return overlap(body.passes, *steps) && body.passes.marks() > 1.8 * steps->marks() &&
                 pairs == bodies_.end() && body.passes.share_with(kBackward) > 0.9 &&
                 body.passes.has(kProducts);
        });
    if (micro_batches.base() != bodies_.begin()) {
      loops_.push_back({micro_batches->passes, LoopKind::kMicroBatch, steps->recurrence, true});
    }
    std::set<std::uint64_t> runs;  // Loops that are run equally often lie within one another.
    for (const Body& body : bodies_) {
      const Candidate starts = after_updates(body);
      const Candidate& passes = body.passes;
      if (overlap(passes, *steps) && runs_a_model(body) && !is_transformer_layer(passes) &&
          !passes.has(kBackward) && !passes.has(kOptimiser) && share_of(body.load) >= kMinShare &&
          starts.marks() > 0 && passes.marks() >= kMinInnerPasses * starts.marks() &&
          runs.insert(starts.recurrence->marks()).second) {
        add_loop_between_updates(body, starts, *steps);
      }
    }
    std::erase_if(bodies_, [&](const Body& body) { return overlap(body.passes, *steps); });
    return true;
  }

  /// An evaluation, or the rollouts of reinforcement learning. `starts` marks each run of it.
  void add_loop_between_updates(const Body& body, const Candidate& starts, const Candidate& steps) {
    const bool evaluates = role_of(body).in_evaluation;
    LoopKind kind = evaluates ? LoopKind::kEvaluation : LoopKind::kIteration;
    kind = decodes(body.passes, &starts, role_of(body)) ? LoopKind::kToken : kind;
    const bool is_rollout = !evaluates && body.passes.has(kDraws) &&
                            begins_before(body.passes, steps) && holds(starts, steps) &&
                            starts.marks() >= 3 &&
                            loops_.front().kind == LoopKind::kOptimiserStep &&
                            body.passes.usual_ns() * body.passes.marks() >=
                                kMinRolloutShare * starts.usual_ns() * starts.marks();
    if (is_rollout) {
      loops_.front().outer = starts.recurrence;
      loops_.front().shares_time = true;
      loops_.insert(loops_.begin(), {starts});
    }
    loops_.push_back({body.passes, kind, starts.recurrence, true});
  }

  /// Under continuous batching, the line beside the decoding loop that runs whole passes.
  void add_prefills(const Body& tokens) {
    std::optional<std::uint32_t> best;
    for (const std::uint32_t line : lines_) {
      const Candidate stays = candidate_of(passes_of(line).entries, StepSource::kStacks);
      if (holds(stays, tokens.passes) && 2 * loads_[line].in_model > loads_[line].launches &&
          std::ranges::none_of(tokens.lines,
                               [&](auto other) { return lies_within(other, line); }) &&
          (!best || loads_[line].work > loads_[*best].work)) {
        best = line;
      }
    }
    if (best) {
      loops_.back().outer = &passes_of(*best).entries;
      loops_.push_back({candidate(*best, &CallTree::Passes::stays), LoopKind::kPrefill});
    }
  }

  void add_decoding(const Body& tokens) {
    const Body* outer = loop_around(tokens);
    const auto is_real = [&](const Candidate& requests) {
      return !has_fixed_count(requests) || has_work_of_its_own(requests, tokens.passes) ||
             requests.launches >=
                 passes_in(requests, tokens.passes) * tokens.passes.launches + kMinOwnLaunches;
    };
    const auto calls_generate = [&](std::uint32_t line) {
      return role_of(tokens).in_generate && !nodes_[line].frame.role.in_generate &&
             lies_within(tokens.lines.front(), line);
    };
    if (outer != nullptr && begins_before(outer->passes, tokens.passes) &&
        (is_real(outer->passes) || std::ranges::any_of(outer->lines, calls_generate)) &&
        (role_of(tokens).in_generate || has_one_batch_size(kernels_))) {
      loops_.push_back({outer->passes, LoopKind::kRequest});
      loops_.push_back({tokens.passes, LoopKind::kToken, outer->passes.recurrence, true});
    } else {
      loops_.push_back({tokens.passes, LoopKind::kToken});
      add_prefills(tokens);
    }
  }

  /// `nest` has the outermost loop first.
  void name_nest(const std::vector<const Body*>& nest) {
    const auto tokens = std::ranges::find_if(nest.rbegin(), nest.rend(), [&](const Body* body) {
      const Body* outer = loop_around(*body);
      return decodes(body->passes, outer == nullptr ? nullptr : &outer->passes, role_of(*body));
    });
    if (tokens != nest.rend()) {
      add_decoding(**tokens);
      return;
    }
    const auto model = std::ranges::find_if(nest.rbegin(), nest.rend(),
                                            [](const Body* body) { return runs_a_model(*body); });
    // Without a model, it is the loop within the outermost one: a solver's iteration.
    const Body* inner = model != nest.rend() ? *model : nest.back();
    const Body* outer = loop_around(*inner);
    while (model == nest.rend() && outer != nullptr && loop_around(*outer) != nullptr &&
           loop_around(*outer)->passes.marks() >= kMaxPassesInAStep) {
      inner = std::exchange(outer, loop_around(*outer));
    }
    const auto kind_of = [&](const Body& body) {
      if (body.passes.has(kOptimiser) && body.passes.has(kProducts)) {
        return LoopKind::kOptimiserStep;
      }
      return trains_ && role_of(body).in_evaluation ? LoopKind::kEvaluation : LoopKind::kStep;
    };
    if (outer == nullptr || kind_of(*inner) != LoopKind::kStep) {
      loops_.push_back({inner->passes, kind_of(*inner)});
    } else if (kind_of(*outer) == LoopKind::kStep &&
               is_round(outer->passes, inner->passes, runs_a_model(*inner))) {
      loops_.push_back({inner->passes, LoopKind::kStep, outer->passes.recurrence});
      loops_.push_back({outer->passes, LoopKind::kRound, nullptr, true});
    } else {
      loops_.push_back({outer->passes, kind_of(*outer)});
      loops_.push_back({inner->passes, LoopKind::kIteration, outer->passes.recurrence, true});
    }
  }

  /// Takes the loop with the most work, and all that run at the same time.
  void add_nest() {
    const Body largest = *std::ranges::max_element(
        bodies_, {}, [&](const Body& body) { return share_of(body.load); });
    std::vector<const Body*> nest;
    bool sweeps = false;
    for (const Body& body : bodies_) {
      const bool may_be_layers =
          is_transformer_layer(body.passes) || (body.is_in_model && !is_whole_pass(body.passes));
      const bool is_nested = !nest.empty() && overlap(nest.back()->passes, body.passes);
      if (overlap(body.passes, largest.passes) &&
          share_of(body.load) >= std::max(kMinShare, 0.3 * share_of(largest.load)) &&
          (is_nested ? !may_be_layers && holds(nest.back()->passes, body.passes)
                     : !is_transformer_layer(body.passes))) {
        nest.push_back(&body);
        sweeps = sweeps || is_sweep(body.passes);
      }
    }
    // Lines in different branches each miss some of the passes.
    const bool is_branch =
        nest.size() == 1 && std::ranges::any_of(bodies_, [&](const Body& other) {
          const Body& own = *nest.front();
          return overlap(other.passes, own.passes) && !holds(other.passes, own.passes) &&
                 !holds(own.passes, other.passes) && other.load.work > own.load.work / 2 &&
                 !own.passes.is_regular() && !lies_within(other.lines.front(), own.lines.front()) &&
                 !lies_within(own.lines.front(), other.lines.front());
        });
    if (!nest.empty() && !sweeps && !is_branch) {
      name_nest(nest);
    }
    std::erase_if(bodies_, [&](const Body& body) {
      return body.lines == largest.lines || overlap(body.passes, largest.passes);
    });
  }

  const std::deque<Node>& nodes_;
  std::span<const KernelHistory> kernels_;
  std::vector<Load> loads_;  // By node.
  std::uint32_t main_lane_ = 0;
  std::vector<std::uint32_t> lines_;
  std::vector<Body> bodies_;  // Those that are still to be named, the fewest passes first.
  bool trains_ = false;
  std::vector<Loop> loops_;  // Of the nest that is being named.
  std::multimap<double, std::vector<Loop>, std::greater<>> nests_;
};

}  // namespace

std::vector<Loop> loops_in_stacks(const CallTree& tree, std::span<const KernelHistory> kernels) {
  return StackLoops(tree, kernels).all();
}

}  // namespace utilyze::analysis
