#include "render/memory/memory_json.h"

#include <functional>

#include "render/memory/memory_document.h"
#include "report/demangle.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

Json fault_json(const FaultRow& row) {
  return {
      {"processor", name_of(row.processor)}, {"access", name_of(row.access)}, {"count", row.count}};
}

Json pid_json(std::uint32_t pid) { return pid == 0 ? Json() : Json(pid); }

Json names_json(const std::vector<Processor>& processors) {
  return list_of(processors, [](Processor processor) { return name_of(processor); });
}

Json sharing_json(const Sharing& sharing) {
  return list_of(sharing, [](const auto& entry) {
    return Json{{"gpus", names_json(entry.first)}, {"bytes", entry.second}};
  });
}

Json with_traffic(const UnifiedMemory& memory, Json object, const Traffic& traffic) {
  object.update({{"faults", memory.faults_recorded ? Json(traffic.faults) : Json()},
                 {"migrated_bytes", traffic.migrated_bytes},
                 {"stall_ns", memory.faults_recorded ? Json(traffic.stall_ns) : Json()}});
  return object;
}

Json bounce_json(const Bounce& row) {
  return {{"pid", pid_json(row.pid)},
          {"address", hexadecimal(row.address)},
          {"bytes", row.bytes},
          {"moves", row.moves},
          {"processors", names_json(row.processors)},
          {"cost_ns", row.cost_ns},
          {"remedy", name_of(row.remedy)}};
}

Json kernel_traffic_json(const UnifiedMemory& memory,
                         const std::pair<std::string, KernelTraffic>& row) {
  return with_traffic(memory,
                      {{"name", or_null(demangle(row.first))},
                       {"mangled_name", or_null(row.first)},
                       {"ambiguous", row.second.ambiguous}},
                      row.second);
}

Json allocation_json(const UnifiedMemory& memory, const AllocationRow& row) {
  return with_traffic(memory,
                      {{"pid", pid_json(row.pid)},
                       {"address", row.bytes ? Json(hexadecimal(row.address)) : Json()},
                       {"bytes", or_null(row.bytes)},
                       {"name", or_null(row.name)},
                       {"allocated_at", or_null(row.at, place_json)},
                       {"shared_bytes", shared_bytes(row.sharing)},
                       {"sharing", sharing_json(row.sharing)}},
                      row);
}

Json residency_json(const std::pair<const Processor, Residency>& row) {
  return {{"processor", name_of(row.first)},
          {"peak_bytes", row.second.peak_bytes},
          {"final_bytes", row.second.final_bytes}};
}

Json event_json(const PageEvent& event) {
  Json object{{"pid", pid_json(event.pid)},
              {"event", name_of(event.kind)},
              {"start", event.start},
              {"end", event.end},
              {"address", hexadecimal(event.address)}};
  if (event.kind == UmEventKind::kFault) {
    object.update({{"processor", name_of(event.processor)},
                   {"access", name_of(event.access)},
                   {"count", event.count}});
  } else if (event.kind == UmEventKind::kThrottle) {
    object["processor"] = name_of(event.processor);
  } else {
    object["bytes"] = event.bytes;
  }
  if (event.kind == UmEventKind::kMigration) {
    object.update({{"from", name_of(event.other)},
                   {"to", name_of(event.processor)},
                   {"cause", name_of(event.cause)}});
  } else if (event.kind == UmEventKind::kRemoteMap) {
    object.update({{"processor", name_of(event.processor)},
                   {"holder", name_of(event.other)},
                   {"cause", name_of(event.map_cause)}});
  }
  return object;
}

Json if_recorded(const UnifiedMemory& memory, const Json& value) {
  return memory.recorded ? value : Json();
}

}  // namespace

Json migration_json(const MigrationRow& row) {
  return {{"from", name_of(row.from)},
          {"to", name_of(row.to)},
          {"cause", name_of(row.cause)},
          {"count", row.count},
          {"bytes", row.bytes}};
}

Json memory_totals_json(const UnifiedMemory& memory) {
  const auto of_pages = [&](std::uint64_t bytes) {
    return memory.has_pages ? if_recorded(memory, bytes) : Json();
  };
  return {{"recorded", memory.recorded},
          {"faults_recorded", memory.faults_recorded},
          {"migrations", list_of(memory.migrations, migration_json)},
          {"faults", list_of(memory.faults, fault_json)},
          {"shared_bytes", of_pages(shared_bytes(memory.sharing))},
          {"evicted_bytes", if_recorded(memory, memory.evicted_bytes)},
          {"evicted_then_used_by_other_gpu_bytes", of_pages(memory.evictions.used_by_other_gpu)}};
}

Json memory_detail_json(const UnifiedMemory& memory, bool with_history) {
  const EvictionFates& fates = memory.evictions;
  Json object = memory_totals_json(memory);
  object.update(
      {{"bounces", list_of(memory.bounces, bounce_json)},
       {"sharing", sharing_json(memory.sharing)},
       {"evictions",
        if_recorded(memory, {{"used_by_other_gpu_bytes", fates.used_by_other_gpu},
                             {"used_by_same_gpu_bytes", fates.used_by_same_gpu},
                             {"used_by_cpu_bytes", fates.used_by_cpu},
                             {"prefetched_to_other_gpu_bytes", fates.prefetched_to_other_gpu},
                             {"prefetched_to_same_gpu_bytes", fates.prefetched_to_same_gpu},
                             {"never_seen_again_bytes", fates.never_seen_again}})},
       {"residency", list_of(memory.residency, residency_json)},
       {"kernels",
        list_of(kernels_by_stall(memory), std::bind_front(kernel_traffic_json, std::cref(memory)))},
       {"allocations",
        list_of(memory.allocations, std::bind_front(allocation_json, std::cref(memory)))},
       {"unlocated_events", if_recorded(memory, memory.unlocated_events)},
       {"thrashing_events", if_recorded(memory, memory.thrashing_events)},
       {"throttled_ns", if_recorded(memory, memory.throttled_ns)},
       {"cannot_see", kMemoryBlindSpot}});
  if (with_history) {
    object["history"] = list_of(memory.history, event_json);
  }
  return object;
}

}  // namespace utilyze::render
