// The Callback and Activity APIs of the stand-in libcupti.
#include <cstdio>
#include <span>
#include <thread>
#include <utility>

#include "fakes/fake_gpu.h"

using fake::machine;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  FAKE_ENTER(CUptiResult)
  *version = machine().version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  FAKE_ENTER(CUptiResult)
  *time = fake::cupti_time(fake::now());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, std::uint32_t* device) {
  FAKE_ENTER(CUptiResult)
  *device = context->device;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, std::uint64_t* id) {
  FAKE_ENTER(CUptiResult)
  *id = *reinterpret_cast<const std::uint64_t*>(node);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType /*type*/) {
  FAKE_ENTER(CUptiResult)
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* data) {
  FAKE_ENTER(CUptiResult)
  if (machine().subscriber != nullptr || !machine().other_subscriber.empty()) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&machine());
  machine().subscriber = callback;
  machine().subscriber_data = data;
  return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* data, CUpti_SubscriberParams* params) {
  FAKE_ENTER(CUptiResult)
  static_cast<void>(std::snprintf(params->oldSubscriberName, params->oldSubscriberSize, "%s",
                                  machine().other_subscriber.c_str()));
  return cuptiSubscribe(handle, callback, data);
}
#endif

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  FAKE_ENTER(CUptiResult)
  machine().subscriber = nullptr;
  machine().callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  FAKE_ENTER(CUptiResult)
  if (!fake::is_leaving_runtime() || machine().has_traced_graph || !machine().buffers.empty() ||
      machine().calls.contains("cuptiProfilerInitialize")) {
    fake::violation("detaching at the wrong place, after a graph, or with records or counters out");
  }
  machine().request_buffer = nullptr;
  machine().complete_buffer = nullptr;
  machine().last_correlation = 0;
  machine().is_detached = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  FAKE_ENTER(CUptiResult)
  machine().callbacks.erase({domain, id});
  if (enable != 0) {
    machine().callbacks.emplace(domain, id);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(std::uint32_t /*enable*/, CUpti_SubscriberHandle /*handle*/,
                              CUpti_CallbackDomain domain) {
  FAKE_ENTER(CUptiResult)
  if (domain != CUPTI_CB_DOMAIN_STATE) {
    fake::violation("callbacks on a whole API, which slow every call");
  }
  machine().callbacks.emplace(domain, CUPTI_CBID_STATE_FATAL_ERROR);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, std::uint32_t id,
                                 const char** name) {
  FAKE_ENTER(CUptiResult)
  static const std::map<std::uint32_t, const char*> names{
      {CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, "cuMemAlloc_v2"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged, "cuMemAllocManaged"},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, "cuStreamSynchronize"},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphAddMemcpyNode, "cuGraphAddMemcpyNode"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync, "cuMemcpyAsync"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2, "cuMemsetD8_v2"}};
  if (!names.contains(id)) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  *name = names.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiNvtxInitialize2(void* /*get_export_table*/) {
  FAKE_ENTER(CUptiResult)
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attribute*/, std::size_t* /*size*/,
                                      void* /*value*/) {
  FAKE_ENTER(CUptiResult)
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  FAKE_ENTER(CUptiResult)
  if (!machine().other_subscriber.empty()) {
    fake::violation("taking the buffers of another tool");
  }
  machine().request_buffer = request;
  machine().complete_buffer = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* config, std::uint32_t count) {
  FAKE_ENTER(CUptiResult)
  for (const auto& counter : std::span(config, count)) {
    machine().unified_memory_counters.insert(counter.enable != 0 ? int{counter.kind} : 0);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  FAKE_ENTER(CUptiResult)
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER &&
      machine().unified_memory_counters.size() != 8) {
    return CUPTI_ERROR_NOT_READY;
  }
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL &&
      machine().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    return CUPTI_ERROR_NOT_COMPATIBLE;
  }
  machine().kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  FAKE_ENTER(CUptiResult)
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    fake::violation("disabling unified-memory counters, which blocks for two seconds");
  }
  machine().kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used,
                                       CUpti_Activity** record) {
  FAKE_ENTER(CUptiResult)
  std::uint8_t* next = buffer;
  if (*record != nullptr) {
    next = reinterpret_cast<std::uint8_t*>(*record) + fake::record_size((*record)->kind);
  }
  if (next >= buffer + used) {
    return CUPTI_ERROR_MAX_LIMIT_REACHED;
  }
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  while (machine().hang_in_flush) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  FAKE_ENTER(CUptiResult)
  const std::uint64_t now = fake::now();
  auto& buffers = machine().buffers;
  for (; !buffers.empty() && (flags != 0 || buffers.front().finished_at <= now);
       buffers.pop_front()) {
    const fake::Buffer& buffer = buffers.front();
    // A kernel that is still running has no times yet.
    for (std::size_t at = 0; buffer.finished_at > now && at < buffer.used;) {
      auto* record = reinterpret_cast<CUpti_ActivityKernel9*>(buffer.data + at);
      at += fake::record_size(record->kind);
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
          record->end > fake::cupti_time(now)) {
        record->start = record->end = 0;
      }
    }
    machine().complete_buffer(nullptr, 0, buffer.data, buffer.size, buffer.used);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
  FAKE_ENTER(CUptiResult)
  *dropped = std::exchange(machine().dropped_records, 0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
