#include "capture/pytorch/operator_sites.h"

#include <algorithm>
#include <functional>

#include "base/hash.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxSites = 1U << 17U;
constexpr std::uint64_t kLaunchesPerDecision = 64;

}  // namespace

void OperatorSites::decide() {
  budget_.add_wait(waited_ns_.exchange(0));
  const bool is_affordable =
      budget_.should_watch(clock_.now(), OperatorCalls::take_count(), launches_);
  if (const bool on = captures_ > 0 || (is_affordable && is_recording_);
      on != calls.is_watching()) {
    calls.watch(on);
  }
}

void OperatorSites::resume(bool at_any_cost) {
  const std::scoped_lock lock(mutex_);
  is_recording_ = true;
  if (at_any_cost) {
    budget_.refill();
  }
  budget_.resume(clock_.now());
  decide();
}

void OperatorSites::rest() {
  const std::scoped_lock lock(mutex_);
  is_recording_ = false;
  captures_ = 0;
  calls.abandon();
}

void OperatorSites::capture_changed(bool began) {
  const std::scoped_lock lock(mutex_);
  captures_ = std::max(captures_ + (began ? 1 : -1), 0);
  decide();
}

StackId OperatorSites::push(StackId stack, const OperatorCall& call, bool with_sizes) {
  const FrameTable::Known* known =
      frames_.location({.kind = FrameKind::kOperator,
                        .function = std::string(call.name()),
                        .detail = with_sizes ? text_of(call.inputs()) : "",
                        .count = call.has_launched ? 0U : 1U});
  const StackId inner = known == nullptr ? 0 : frames_.push(stack, *known);
  return inner == 0 ? stack : inner;
}

StackId OperatorSites::learn(StackId stack, OperatorCall& call, std::uint64_t site_key,
                             std::uint64_t key) {
  const auto name = static_cast<std::uint32_t>(std::hash<std::string_view>()(call.name())) | 1U;
  const std::uint64_t both = mixed(name, call.inputs_hash()) << 1U;
  const std::uint64_t whole = both | (call.has_launched ? 1U : 0U);
  Site& site = sites_[site_key];
  if (site.name == 0) {
    site = {name, push(stack, call, false)};
    budget_.add_new_site(launches_);
  }
  site.names_vary = site.names_vary || site.name != name;
  Sized& sized = sized_[key];
  if (sized.call != whole) {
    site.sizes_vary = site.sizes_vary || (sized.stack != 0 && sized.call >> 1U != both >> 1U);
    site.without_sizes = push(stack, call, false);
    const StackId newest = frames_.newest();
    sized = {whole, push(stack, call, sizes_left_ > 0), site.without_sizes, name,
             sized.names_vary || (sized.name != 0 && sized.name != name)};
    sizes_left_ -= sized.stack > newest && sizes_left_ > 0 ? 1 : 0;
  }
  call.has_launched = true;
  return sized.stack;
}

StackId OperatorSites::recall(StackId stack, std::uint64_t site_key, std::uint64_t key) {
  const Sized* sized = sized_.find(key);
  if (const Site* site = sites_.find(site_key)) {
    if (sized != nullptr && !sized->names_vary) {
      return site->sizes_vary ? sized->without_sizes : sized->stack;
    }
    return site->name == 0 || site->names_vary ? stack : site->without_sizes;
  }
  budget_.add_new_site(launches_);
  if (calls.is_watching()) {
    sites_[site_key] = {};
  } else {
    decide();
  }
  return stack;
}

// A kernel's name stays at one address, which is cheaper to hash than its letters.
StackId OperatorSites::with_operator(StackId stack, const Shape& shape, History& history) {
  if (!calls.is_ready()) {
    return stack;
  }
  const std::uint64_t site_key = mixed(stack, reinterpret_cast<std::uintptr_t>(shape.name.data()));
  history =
      (history << 4U) +
      mixed(site_key, (std::uint64_t{shape.grid.x} << 32U) + (std::uint64_t{shape.grid.y} << 16U) +
                          shape.grid.z + shape.block.x * 0x9e3779b97f4a7c15U);
  OperatorCall* call = calls.innermost();
  const std::scoped_lock lock(mutex_);
  if (sites_.size() >= kMaxSites || sized_.size() >= kMaxSites) {
    sized_.clear();
    if (sites_.size() >= kMaxSites) {
      sites_.clear();
    }
  }
  stack =
      call != nullptr ? learn(stack, *call, site_key, history) : recall(stack, site_key, history);
  if (++launches_ % kLaunchesPerDecision == 0) {
    decide();
  }
  return stack;
}

}  // namespace utilyze::capture
