#include "capture/nccl/plugin.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "capture/core/guarded.h"
#include "capture/nccl/collective_collector.h"
#include "trace/communication.h"

namespace utilyze::capture {
namespace {

/// A type's name has its bits, as in "ncclBfloat16".
std::optional<std::uint64_t> bytes_of(std::size_t count, const char* type) {
  const char* digits = type == nullptr ? nullptr : std::strpbrk(type, "123456789");
  return digits == nullptr ? std::nullopt
                           : std::optional(count * (std::strtoul(digits, nullptr, 10) / 8));
}

// The events stay on between recordings. Only so can a job that is already stuck say where, and do
// the ranks agree on the numbers of their messages.
int init(void** group, int* mask, int wanted, std::uint64_t hash, int size, int rank) noexcept {
  *group = nullptr;
  guarded([&] {
    *group = &Groups::instance().add(hash, size, rank);
    std::atomic_ref(*mask).store(wanted, std::memory_order_relaxed);
    CollectiveCollector::group_added();
  });
  return 0;
}

// NOLINTBEGIN(cppcoreguidelines-pro-type-union-access): NCCL's interface is a union.
void note_event(Group& group, std::uint64_t kind, const NcclEvent& event) {
  const auto described = [&](const auto& fields) {
    Groups::instance().note_call();
    return group.describe(operation_in(fields.function == nullptr ? "" : fields.function),
                          bytes_of(fields.count, fields.type));
  };
  if (kind == NcclEvent::kCollective) {
    GroupCall collective = described(event.collective);
    group.count_collective(collective, event.collective.number);
    CollectiveCollector::launched(collective);
  } else if (kind == NcclEvent::kMessage) {
    GroupCall message = described(event.message);
    group.count_message(message, event.message.peer);
    CollectiveCollector::launched(message);
  } else if (kind == NcclEvent::kCollectiveCall && event.call.is_captured) {
    CollectiveCollector::captured(described(event.call));
  }
}
// NOLINTEND(cppcoreguidelines-pro-type-union-access)

/// Without a handle, NCCL reports nothing more of an event.
template <class Kind>
int start_event(void* group, void** handle, const NcclEvent* event) {
  *handle = nullptr;
  if (group != nullptr) {
    guarded(
        [&] { note_event(*static_cast<Group*>(group), static_cast<Kind>(event->kind), *event); });
  }
  return 0;
}

int ignore(auto... /*arguments*/) { return 0; }

int finalize(void* group) {
  if (group != nullptr) {
    static_cast<Group*>(group)->has_ended = true;
  }
  return 0;
}

constexpr int kLaunches = NcclEvent::kCollective | NcclEvent::kMessage;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NCCL fixes these names.
extern "C" const NcclProfiler4 ncclProfiler_v4{
    "libutilyze",
    [](void** group, int* mask, const char*, std::uint64_t hash, int, int size, int rank, void*) {
      return init(group, mask, kLaunches, hash, size, rank);
    },
    start_event<std::uint8_t>,
    ignore,
    ignore,
    finalize};

extern "C" const NcclProfiler5 ncclProfiler_v5{
    "libutilyze",
    [](void** group, std::uint64_t hash, int* mask, const char*, int, int size, int rank, void*) {
      return init(group, mask, kLaunches | NcclEvent::kCollectiveCall, hash, size, rank);
    },
    start_event<std::uint64_t>,
    ignore,
    ignore,
    finalize};
// NOLINTEND(readability-identifier-naming)

}  // namespace utilyze::capture
