#include "analysis/stream/stall_places.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "base/text.h"
#include "report/demangle.h"
#include "report/short_name.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxCalleeBytes = 100;

/// Triton names no functions.
std::string callee_name(const SourceLine& callee, const SourceLine& caller) {
  if (!callee.function.empty()) {
    return short_name(demangle(callee.function));
  }
  return callee.file == caller.file ? "" : callee.file.substr(callee.file.rfind('/') + 1);
}

}  // namespace

StallPlaces::Choice StallPlaces::choose(std::uint32_t stack) const {
  const std::vector<InlinedFrame> chain = frames_.inlined(stack);
  if (chain.empty()) {
    return {};
  }
  const auto chosen = std::find_if(chain.begin(), std::prev(chain.end()), [this](const auto& one) {
    return owner_.is_users(one.at->file);
  });
  if (chosen == chain.begin()) {
    return {*chosen};
  }
  return {*chosen, valid_utf8(callee_name(*std::prev(chosen)->at, *chosen->at), kMaxCalleeBytes)};
}

StallPlace StallPlaces::of(const Stall& record) {
  StallPlace place{record.file, record.line};
  if (record.stack) {
    const auto [entry, is_new] = choices_.try_emplace(*record.stack);
    Choice& choice = entry->second;
    if (is_new) {
      choice = choose(*record.stack);
    }
    if (const SourceLine* at = choice.frame.at; at != nullptr && !at->file.empty()) {
      place = {at->file, at->line, choice.callee, {.bytes = choice.frame.file_bytes}};
    }
  }
  // Python reads the user's files as the program starts, long before a kernel in them may run.
  // Other files may be generated up to that moment.
  first_start_ = std::min(first_start_, record.start);
  const bool is_imported = place.file.ends_with(".py") && owner_.is_users(place.file);
  place.version.read_by = is_imported ? first_start_ : record.end;
  return place;
}

}  // namespace utilyze::analysis
