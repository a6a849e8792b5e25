#include "nvidia/nvtx_payloads.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace utilyze::nvidia {
namespace {

// These mirror nvtxTypes.h and nvtxExtTypes.h, which not every toolkit has.
constexpr std::uint32_t kCallbacksTable = 1;
constexpr int kDomainModule = 5;
constexpr unsigned kDomainPush = 4;
constexpr unsigned kDomainPop = 5;
constexpr std::uint16_t kPayloadModule = 2;
constexpr std::size_t kPayloadPush = 3;
constexpr std::size_t kPayloadPop = 4;

struct Callbacks {
  std::size_t size;
  int (*get_functions)(int module, void**** table, unsigned* count);
};

struct ExtensionModule {
  struct Segment {
    std::size_t id;
    std::size_t count;
    void** slots;
  };

  std::uint16_t version;
  std::uint16_t size;
  std::uint16_t id;
  std::uint16_t compatibility;
  std::size_t segment_count;
  Segment* segments;
};

struct EventAttributes {
  std::uint16_t version = 3;
  std::uint16_t size = sizeof(EventAttributes);
  std::array<std::uint32_t, 7> unset{};
  std::int32_t message_type = 1;  // ASCII.
  const char* message = "(payload)";
};

std::atomic<int (*)(void* domain, const EventAttributes*)> g_push = nullptr;
std::atomic<int (*)(void* domain)> g_pop = nullptr;

// Without this one, the extension's pop would close a plain range that is still open.
int push_payload(void* domain, const void* /*payloads*/, std::size_t /*count*/) {
  const EventAttributes attributes;
  return g_push.load()(domain, &attributes);
}

int pop_payload(void* domain, const void* /*payloads*/, std::size_t /*count*/) {
  return g_pop.load()(domain);
}

}  // namespace

void note_range_functions(void* get_export_table) {
  const auto* callbacks = get_export_table == nullptr
                              ? nullptr
                              : reinterpret_cast<const Callbacks* (*)(std::uint32_t)>(
                                    get_export_table)(kCallbacksTable);
  void*** table = nullptr;
  unsigned count = 0;
  if (callbacks != nullptr && callbacks->get_functions(kDomainModule, &table, &count) != 0 &&
      count >= kDomainPop) {
    g_push = reinterpret_cast<decltype(g_push)::value_type>(*table[kDomainPush]);
    g_pop = reinterpret_cast<decltype(g_pop)::value_type>(*table[kDomainPop]);
  }
}

void attach_payload_ranges(const void* module) {
  const auto* extension = static_cast<const ExtensionModule*>(module);
  if (g_pop != nullptr && extension != nullptr && extension->id == kPayloadModule &&
      extension->segment_count > 0 && extension->segments->count > kPayloadPop) {
    extension->segments->slots[kPayloadPush] = reinterpret_cast<void*>(&push_payload);
    extension->segments->slots[kPayloadPop] = reinterpret_cast<void*>(&pop_payload);
  }
}

}  // namespace utilyze::nvidia
