#include "capture/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace utilyze::capture {
namespace {

constexpr std::size_t kMostFreeBuffers = 16;
constexpr std::size_t kMostQueuedBuffers = 4096;
constexpr std::chrono::milliseconds kFillsTooFast{50};
constexpr std::chrono::milliseconds kFillsTooSlowly{250};

}  // namespace

BufferPool::Bytes BufferPool::take() {
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const Clock::duration lasted = now - std::exchange(last_take_, now);
  if (lasted < kFillsTooFast) {
    offer_ = std::min(offer_ * 2, kBufferBytes);
  } else if (lasted > kFillsTooSlowly) {
    offer_ = std::max(offer_ / static_cast<std::size_t>(2 * lasted / kFillsTooSlowly) / 8 * 8,
                      kSmallestOffer);
  }
  const std::size_t size = offer_;
  if (!free_.empty()) {
    std::uint8_t* buffer = free_.back();
    free_.pop_back();
    return {buffer, size};
  }
  lock.unlock();
  // Fresh pages are zero, and cost memory only once they are used.
  void* fresh =
      mmap(nullptr, kBufferBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return fresh == MAP_FAILED ? Bytes() : Bytes(static_cast<std::uint8_t*>(fresh), size);
}

bool BufferPool::submit(Bytes used) {
  const std::scoped_lock lock(mutex_);
  if (unread_bytes_ >= kMostQueuedBytes || unread_ >= kMostQueuedBuffers) {
    return false;
  }
  queue_.push_back(used);
  ++unread_;
  unread_bytes_ += used.size();
  changed_.notify_all();
  return true;
}

std::optional<BufferPool::Bytes> BufferPool::next(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return interrupted_ || !queue_.empty(); });
  if (queue_.empty()) {
    return std::nullopt;
  }
  const Bytes buffer = queue_.front();
  queue_.pop_front();
  return buffer;
}

void BufferPool::interrupt() {
  const std::scoped_lock lock(mutex_);
  interrupted_ = true;
  changed_.notify_all();
}

void BufferPool::recycle(Bytes used, bool queued) {
  // CUPTI may have begun one more record beyond what it calls valid.
  constexpr std::size_t kSlack = 4096;
  std::memset(used.data(), 0, std::min(used.size() + kSlack, kBufferBytes));
  std::unique_lock lock(mutex_);
  if (queued) {
    --unread_;
    unread_bytes_ -= used.size();
    changed_.notify_all();
  }
  if (free_.size() < kMostFreeBuffers) {
    free_.push_back(used.data());
  } else {
    lock.unlock();
    munmap(used.data(), kBufferBytes);
  }
}

void BufferPool::wait_until_drained(Clock::duration limit) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limit, [this] { return unread_ == 0; });
}

}  // namespace utilyze::capture
