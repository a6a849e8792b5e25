#include "capture/core/frame_table.h"

#include <utility>

namespace utilyze::capture {
namespace {

// Together about 80 MB. A large training script has some thousands of each.
constexpr std::size_t kMaxLocations = 3U << 16U;
constexpr std::size_t kMaxFrames = 1U << 19U;
/// Code that is compiled again and again brings new keys for old locations.
constexpr std::size_t kMaxKeys = 1U << 17U;

}  // namespace

const FrameTable::Known* FrameTable::find(std::uint64_t key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : found->second;
}

const FrameTable::Known* FrameTable::insert(Location location) {
  if (locations_.size() == kMaxLocations && !locations_.contains(location)) {
    is_full_ = true;
    return nullptr;
  }
  const auto number = static_cast<std::uint32_t>(locations_.size());
  return &*locations_.try_emplace(std::move(location), number).first;
}

const FrameTable::Known* FrameTable::add(std::uint64_t key, Location location) {
  const std::scoped_lock lock(mutex_);
  if (by_key_.size() == kMaxKeys) {
    by_key_.clear();
  }
  return by_key_[key] = insert(std::move(location));
}

const FrameTable::Known* FrameTable::location(Location location) {
  const std::scoped_lock lock(mutex_);
  return insert(std::move(location));
}

StackId FrameTable::push(StackId parent, const Known& location) {
  const std::uint64_t key = std::uint64_t{parent} << 32U | location.second;
  const std::scoped_lock lock(mutex_);
  if (const auto found = frames_.find(key); found != frames_.end()) {
    return found->second;
  }
  if (frames_.size() == kMaxFrames) {
    is_full_ = true;
    return 0;
  }
  const auto id = static_cast<StackId>(frames_.size() + 1);
  frames_.emplace(key, id);
  unwritten_.push_back({id, parent, &location.first});
  return id;
}

void FrameTable::write(Visitor& out) {
  std::unique_lock lock(mutex_);
  const std::vector<NewFrame> frames = std::exchange(unwritten_, {});
  lock.unlock();
  for (const auto& [id, parent, at] : frames) {
    out.on_frame({id, as_stack(parent), at->file, at->line, at->function, at->kind, at->address,
                  at->build_id, at->detail, at->count});
  }
}

bool FrameTable::is_full() const {
  const std::scoped_lock lock(mutex_);
  return is_full_;
}

StackId FrameTable::newest() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<StackId>(frames_.size());
}

}  // namespace utilyze::capture
