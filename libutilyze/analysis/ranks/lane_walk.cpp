#include "analysis/ranks/lane_walk.h"

#include <algorithm>

#include "analysis/ranks/alignment.h"

namespace utilyze::analysis {

LaneWalk::LaneWalk(std::vector<Track>& tracks)
    : tracks_(tracks),
      is_numbered_(std::ranges::all_of(tracks, &Track::is_numbered)),
      cursors_(tracks.size()) {
  if (!is_numbered_) {
    align_by_order(tracks);
  }
  for (std::uint32_t track = 0; track < tracks.size(); ++track) {
    enqueue(track);
  }
}

void LaneWalk::enqueue(std::uint32_t track) {
  Track& own = tracks_[track];
  auto& [index, stretch] = cursors_[track];
  if (index == own.arrivals.size()) {
    own.arrivals.close();
  } else if (is_numbered_) {
    heads_.emplace(static_cast<std::int64_t>(own.arrivals.load(index).sequence), track);
  } else {
    stretch +=
        stretch + 1 < own.stretches.size() && own.stretches[stretch + 1].first == index ? 1 : 0;
    const std::optional<std::int64_t> shift = own.stretches[stretch].shift;
    heads_.emplace(shift ? static_cast<std::int64_t>(index) + *shift : kAlone, track);
  }
}

// Ranks that disagree about the operation are not in the same collective.
std::span<const Present> LaneWalk::next() {
  present_.clear();
  taken_.clear();
  for (std::int64_t number = 0; !heads_.empty(); heads_.pop()) {
    const auto [its_number, track] = heads_.top();
    const Arrival& arrival = tracks_[track].arrivals.load(cursors_[track].index);
    if (!present_.empty() && (its_number != number || number == kAlone ||
                              arrival.operation != present_.front().arrival.operation)) {
      break;
    }
    number = its_number;
    present_.push_back({tracks_[track].member, arrival});
    taken_.push_back(track);
  }
  for (const std::uint32_t track : taken_) {
    ++cursors_[track].index;
    enqueue(track);
  }
  return present_;
}

}  // namespace utilyze::analysis
