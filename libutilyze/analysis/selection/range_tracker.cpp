#include "analysis/selection/range_tracker.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <string>

#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

/// A GPU's queues hold about a thousand launches each.
constexpr std::size_t kRememberedCalls = 100'000;
constexpr std::size_t kMaxOpenOnAThread = 1024;

/// "ProfilerStep#12", "step", "Iteration 7" and the like each get a number from 1. Others get 0.
std::uint8_t step_name_of(std::string_view name) {
  constexpr std::array<std::string_view, 8> kNames{"profilerstep", "step",       "trainstep",
                                                   "trainingstep", "globalstep", "iteration",
                                                   "iter",         "batch"};
  constexpr std::size_t kMaxBytes = 40;
  name = without_numbering(name);
  std::string letters;
  for (const char letter : name.size() <= kMaxBytes ? name : "") {
    if (const auto byte = static_cast<unsigned char>(letter); std::isalpha(byte) != 0) {
      letters += static_cast<char>(std::tolower(byte));
    }
  }
  const auto* const found = std::ranges::find(kNames, letters);
  return found == kNames.end() ? 0 : static_cast<std::uint8_t>(1 + (found - kNames.begin()));
}

}  // namespace

std::optional<std::uint32_t> RangeTracker::add(const Range& range, bool has_launches) {
  const std::optional<std::uint32_t> name = table_.name_of(range, has_launches);
  ranges_.push(
      {range.start, range.end, range.thread, name, range.domain.empty(),
       range.name.starts_with("autograd::engine::"),
       !selection_.range.empty() && (matches(selection_.range, range.name) ||
                                     matches(selection_.range, without_numbering(range.name))),
       step_name_of(range.name), table_.call_of(range)});
  return name;
}

void RangeTracker::sweep(Time until) {
  const auto open_range = [this](const Open& range) { open(range); };
  calls_.take_before(until, [&](const LaunchCall& call) {
    ranges_.take_before(call.start + 1, open_range);

    if (places_[0].size() == kRememberedCalls) {
      places_[1] = std::exchange(places_[0], {});
    }
    const auto [known, is_new] = thread_places_.try_emplace(call.thread);
    if (is_new || known->second.valid_until < call.start) {
      known->second = place_on(call.thread, pid_of_correlation(call.correlation), call.start);
    }
    Place& place = places_[0][call.correlation] = known->second.place;
    place.stack = call.stack;
  });
  ranges_.take_before(until, open_range);
}

void RangeTracker::open(Open range) {
  std::vector<Open>& of_thread = open_[range.thread];
  // A range that ends just as this one starts lies before it, not around it.
  std::erase_if(of_thread, [&](const Open& other) { return other.end <= range.start; });
  if (range.matches && std::ranges::none_of(of_thread, &Open::matches) &&
      ++thread_matches_[range.thread] > selection_.warm_up_count) {
    range.instance = ++instances_;
    selected_until_ = std::max(selected_until_, range.end);
    windows.push({range.start, range.end});
  }
  if (range.step_name != 0 &&
      std::ranges::none_of(of_thread, [](const Open& other) { return other.step_name != 0; })) {
    range.step = ++steps_;
  }
  if (range.name && range.start >= counted_.start && range.start < counted_.end &&
      (selection_.range.empty() || range.start <= selected_until_)) {
    table_.add_instance(*range.name, range.end - range.start);
  }
  range.call_instance = range.call ? ++calls_made_ : 0;
  keep_open(range, of_thread);
  thread_places_.clear();
}

void RangeTracker::keep_open(const Open& range, std::vector<Open>& of_thread) {
  // A server can have thousands of requests open under one name, and one entry serves them all.
  const auto same = std::ranges::find(of_thread, range.name, &Open::name);
  if (range.name && same != of_thread.end() && same->matches == range.matches &&
      range.instance == 0 && range.step == 0 && !range.call) {
    same->end = std::max(same->end, range.end);
    return;
  }
  if (of_thread.size() == kMaxOpenOnAThread) {
    table_.overflow();
    const auto unselected = std::ranges::find(of_thread, false, &Open::matches);
    of_thread.erase(unselected == of_thread.end() ? of_thread.end() - 1 : unselected);
  }
  of_thread.push_back(range);
}

// A thread that has none of the application's ranges open works for the other threads of its
// process, as PyTorch's backward pass does. What lies inside one of autograd's own ranges is not
// the application's.
RangeTracker::KnownPlace RangeTracker::place_on(std::uint64_t thread, std::uint32_t pid, Time now) {
  if (pid != 0) {
    thread_pids_[thread] = pid;
  }
  const auto of_this_process = [&](std::uint64_t other) {
    const auto known = thread_pids_.find(other);
    return pid == 0 || (known == thread_pids_.end() ? other : known->second) == pid;
  };
  const auto has_own_ranges = [](const std::vector<Open>& ranges) {
    const auto outermost = std::ranges::find(ranges, true, &Open::in_default_domain);
    return outermost != ranges.end() && !outermost->is_autograd;
  };
  const auto close_ended = [now](std::vector<Open>& ranges) {
    std::erase_if(ranges, [now](const Open& range) { return range.end < now; });
  };

  KnownPlace known;
  std::vector<std::uint32_t> names;
  const auto enter = [&](const Open& range) {
    known.valid_until = std::min(known.valid_until, range.end);
    known.place.instance = std::max(known.place.instance, range.instance);
    if (range.step > known.place.step) {
      known.place.step = range.step;
      known.place.step_range = {range.end - range.start, range.step_name};
    }
    if (range.name) {
      names.push_back(*range.name);
    }
  };
  close_ended(open_[thread]);
  for (const Open& range : open_[thread]) {
    enter(range);
    if (range.call) {
      known.place.call = *range.call;
      known.place.call_instance = range.call_instance;
    }
  }
  if (!has_own_ranges(open_[thread])) {
    for (auto& [other, ranges] : open_) {
      close_ended(ranges);
      if (has_own_ranges(ranges) && of_this_process(other)) {
        std::ranges::for_each(ranges | std::views::filter(&Open::in_default_domain), enter);
      }
    }
    std::erase_if(open_, [](const auto& entry) { return entry.second.empty(); });
  }
  known.place.range_set = table_.range_set_of(std::move(names));
  return known;
}

Place RangeTracker::place_of(std::uint64_t correlation) const {
  for (const auto& places : places_) {
    if (const auto found = places.find(correlation); correlation != 0 && found != places.end()) {
      return found->second;
    }
  }
  return {};
}

}  // namespace utilyze::analysis
