#include "capture/stacks/work_stacks.h"

#include <algorithm>
#include <utility>

namespace utilyze::capture {
namespace {

/// 5 MB, for up to a million nodes.
constexpr std::size_t kMaxPages = 1U << 15U;

}  // namespace

void WorkStacks::add_call(std::uint32_t correlation, StackId stack) {
  if (stack != 0) {
    new_calls_.add({correlation, stack});
  }
}

StackId& WorkStacks::node_entry(std::uint64_t node) {
  const std::uint64_t number = node / Page{}.size();
  auto page = pages_[0].find(number);
  if (page == pages_[0].end()) {
    const auto old = pages_[1].find(number);
    const Page kept = old == pages_[1].end() ? Page{} : old->second;
    if (pages_[0].size() == kMaxPages) {
      pages_[1] = std::exchange(pages_[0], {});
    }
    page = pages_[0].emplace(number, kept).first;
  }
  return page->second.at(node % Page{}.size());
}

void WorkStacks::add_node(std::uint64_t node, StackId stack) {
  const std::scoped_lock lock(nodes_mutex_);
  StackId& entry = node_entry(node);
  entry = entry == 0 ? stack : entry;
}

void WorkStacks::copy_node(std::uint64_t node, std::uint64_t original) {
  const std::scoped_lock lock(nodes_mutex_);
  const StackId stack = node_entry(original);
  node_entry(node) = stack;
}

std::int64_t WorkStacks::unwrapped(std::uint32_t correlation) const {
  const std::int64_t latest = calls_.empty() ? 0 : calls_.back().correlation;
  return latest + static_cast<std::int32_t>(correlation - static_cast<std::uint32_t>(latest));
}

void WorkStacks::catch_up(Visitor& out) {
  for (Call call : new_calls_.take().first) {
    call.correlation = unwrapped(static_cast<std::uint32_t>(call.correlation));
    // Threads can note their calls slightly out of order.
    auto place = calls_.end();
    while (place != calls_.begin() && (place - 1)->correlation > call.correlation) {
      --place;
    }
    calls_.insert(place, call);
    if (calls_.size() > kMaxCalls) {
      calls_.pop_front();
    }
  }
  frames.write(out);
}

Stack WorkStacks::find(std::uint32_t correlation, std::uint64_t node) {
  if (calls_.empty()) {
    return {};
  }
  if (node != 0) {
    const std::scoped_lock lock(nodes_mutex_);
    if (const StackId stack = node_entry(node); stack != 0) {
      return stack;
    }
  }
  const std::int64_t wanted = unwrapped(correlation);
  const auto call = std::ranges::lower_bound(calls_, wanted, {}, &Call::correlation);
  return call != calls_.end() && call->correlation == wanted ? Stack(call->stack) : Stack();
}

}  // namespace utilyze::capture
