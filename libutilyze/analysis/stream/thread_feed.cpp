#include "analysis/stream/thread_feed.h"

namespace utilyze::analysis {

void ThreadFeed::add(const Thread& record) {
  if (Known& known = threads_[record.id]; known.name != record.name || known.sum == nullptr) {
    known = {std::string(record.name), record.knows_gil, record.is_child};
  }
}

const ThreadFeed::Known& ThreadFeed::add(const ThreadSample& record, std::uint64_t ns,
                                         StackId stack) {
  Known& known = threads_[record.thread];
  known.sum = known.sum != nullptr ? known.sum : &sums_.add_thread(known.name);
  ThreadSums::add(*known.sum, record, ns, stack, known.knows_gil);
  return known;
}

}  // namespace utilyze::analysis
