#include "capture/stacks/allocation_table.h"

#include <iterator>

namespace utilyze::capture {

AllocationTable::References::iterator AllocationTable::drop(References& references,
                                                            References::iterator reference) {
  if (reference->second.use_count() == 1) {
    Allocation record = reference->second->record;
    record.released = true;
    report_(record);
  }
  return references.erase(reference);
}

void AllocationTable::add(const nvidia::MemoryCall& call, StackId stack) {
  using Kind = nvidia::MemoryCall::Kind;
  const std::scoped_lock lock(mutex_);
  if (call.kind == Kind::kFail) {
    report_({.device = call.device, .bytes = call.bytes, .stack = as_stack(stack), .failed = true});
    return;
  }
  const bool by_handle = call.kind == Kind::kCreate || call.kind == Kind::kRelease;
  References& references = by_handle ? handles_ : addresses_;
  const std::uint64_t key = by_handle ? call.handle : call.address;
  const auto known = references.find(key);
  // An address or a handle that is given out again was freed, if only by a graph.
  if (known != references.end() && call.kind != Kind::kRetain) {
    drop(references, known);
  }
  if (call.kind == Kind::kAllocate || call.kind == Kind::kCreate) {
    const Allocation record{call.device, 0, call.bytes, as_stack(stack)};
    references.emplace(key, std::make_shared<const Block>(Block{record, call.context}));
    report_(record);
  } else if (call.kind == Kind::kMap) {
    if (const auto handle = handles_.find(call.handle); handle != handles_.end()) {
      addresses_.emplace(call.address, handle->second);
    }
  } else if (call.kind == Kind::kUnmap) {
    for (auto mapping = addresses_.lower_bound(call.address);
         mapping != addresses_.end() && mapping->first - call.address < call.bytes;) {
      mapping = drop(addresses_, mapping);
    }
  } else if (const auto next = addresses_.upper_bound(call.address);
             call.kind == Kind::kRetain && next != addresses_.begin()) {
    const auto& [address, block] = *std::prev(next);
    if (call.address - address < block->record.bytes) {
      handles_.emplace(call.handle, block);
    }
  }
}

void AllocationTable::end_context(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  for (auto entry = addresses_.begin(); entry != addresses_.end();) {
    entry = entry->second->context == context ? drop(addresses_, entry) : std::next(entry);
  }
}

}  // namespace utilyze::capture
