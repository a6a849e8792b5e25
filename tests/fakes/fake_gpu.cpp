#include "fakes/fake_gpu.h"

#include <fcntl.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <functional>
#include <thread>

namespace fake {
namespace {

// Each CUPTI emits only its newest structs.
#if CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif

// As CUpti_ActivityGreenContext of 13.2, which older headers lack.
constexpr int kGreenContextKind = 59;
struct GreenContextRecord {
  int kind = kGreenContextKind;
  std::uint32_t context = 0;
  std::uint32_t parent_context = 0;
  std::uint32_t device = 0;
  std::uint32_t tpcs = 0;
  std::uint16_t sms = 0;
  std::array<std::uint32_t, 32> tpc_mask{};
};

constexpr int kViolationStatus = 86;
constexpr std::uint64_t kGapNs = 1000;

thread_local bool t_is_leaving_runtime = false;

/// Callbacks run without the machine's lock, as they may wait for threads that call CUPTI.
void notify(CUpti_CallbackDomain domain, std::uint32_t id, const void* data) {
  Machine& m = machine();
  std::unique_lock lock(m.mutex);
  if (const auto subscriber = m.subscriber;
      subscriber != nullptr && m.callbacks.contains({domain, id})) {
    void* user = m.subscriber_data;
    lock.unlock();
    subscriber(user, domain, id, data);
  }
}

void driver_call(CUpti_driver_api_trace_cbid id, CUcontext context, const void* params,
                 const char* symbol, const std::function<void(std::uint32_t)>& body) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.functionName =
      id == CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize ? "cuStreamSynchronize" : "";
  data.functionParams = params;
  data.functionReturnValue = &result;
  data.symbolName = symbol;
  data.context = context;
  {
    const std::scoped_lock lock(machine().mutex);
    data.correlationId = ++machine().last_correlation;
  }
  data.callbackSite = CUPTI_API_ENTER;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  body(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

void resource_event(CUpti_CallbackIdResource id, CUcontext context) {
  CUpti_ResourceData data{};
  data.context = context;
  notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

// A function's handle points to the size of its local memory.
CUfunction function_of(const Kernel& kernel) {
  static auto* const functions = new std::map<std::pair<std::string, unsigned>, unsigned>;
  const std::scoped_lock lock(machine().mutex);
  return reinterpret_cast<CUfunction>(
      &functions->try_emplace({kernel.name, kernel.local_bytes}, kernel.local_bytes).first->second);
}

template <class Params>
Params geometry_of(const Kernel& kernel) {
  Params params{};
  params.gridDimX = kernel.blocks;
  params.gridDimY = params.gridDimZ = params.blockDimY = params.blockDimZ = 1;
  params.blockDimX = 256;
  params.sharedMemBytes = 512;
  if constexpr (requires { params.f; }) {
    params.f = function_of(kernel);
  }
  return params;
}

void change_captures(CUpti_driver_api_trace_cbid id, int step) {
  driver_call(id, nullptr, nullptr, nullptr, [step](std::uint32_t) {
    const std::scoped_lock lock(machine().mutex);
    machine().open_captures += step;
  });
}

}  // namespace

Machine& machine() {
  static auto* const instance = new Machine;  // Outlives exit handlers.
  return *instance;
}

std::uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::uint64_t cupti_time(std::uint64_t time) {
  static const std::uint64_t boot = now() - 3'600'000'000'000;
  return machine().counts_cycles ? (time - boot) * 21 / 10 : time;
}

void violation(const char* what) {
  static_cast<void>(std::fprintf(stderr, "fake GPU: %s\n", what));
  _exit(kViolationStatus);
}

int enter(const char* function) {
  if (const std::string_view name = function; name.starts_with("cuptiSubscribe")) {
    machine().is_detached = false;
  } else if (machine().is_detached && name.starts_with("cupti")) {
    violation("a call that brings CUPTI back after it was detached");
  }
  const std::string_view name = function;
  if (machine().profiler_torn_down && (name.find("Profiler") != std::string_view::npos ||
                                       name.find("PmSampling") != std::string_view::npos)) {
    violation("a call of the profiler after its exit handler");
  }
  if (machine().version >= 130300 && machine().calls.contains("cuptiSubscribe_v2") &&
      name.starts_with("cuptiActivity")) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;  // V1 and V2 calls were mixed.
  }
  const int earlier = machine().calls[function]++;
  const auto failure = machine().failures.find(function);
  const bool fails = failure != machine().failures.end() &&
                     earlier >= failure->second.after_calls &&
                     earlier < failure->second.until_calls;
  return fails ? failure->second.code : 0;
}

std::size_t record_size(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return sizeof(KernelRecord);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_MARKER:
      return sizeof(CUpti_ActivityMarker2);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return sizeof(CUpti_ActivityMemory4);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return sizeof(CUpti_ActivityUnifiedMemoryCounter3);
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      return sizeof(CUpti_ActivityContext3);
    default:
      return static_cast<int>(kind) == kGreenContextKind ? sizeof(GreenContextRecord) : 0;
  }
}

void emit_bytes(const void* record, std::uint64_t finished_at) {
  Machine& m = machine();
  const std::scoped_lock lock(m.mutex);
  CUpti_ActivityKind kind{};
  std::memcpy(&kind, record, sizeof kind);
  if (!m.kinds.contains(kind) || m.request_buffer == nullptr) {
    return;
  }
  const std::size_t size = record_size(kind);
  if (m.buffers.empty() || m.buffers.back().used + size > m.buffers.back().size) {
    for (; !m.buffers.empty() && m.buffers.front().finished_at <= now(); m.buffers.pop_front()) {
      const Buffer& full = m.buffers.front();
      m.complete_buffer(nullptr, 0, full.data, full.size, full.used);
    }
    Buffer& fresh = m.buffers.emplace_back();
    std::size_t max_records = 0;
    m.request_buffer(&fresh.data, &fresh.size, &max_records);
    if (fresh.data == nullptr || reinterpret_cast<std::uintptr_t>(fresh.data) % 8 != 0) {
      violation("a null or misaligned activity buffer");
    }
  }
  Buffer& buffer = m.buffers.back();
  std::uint8_t* slot = buffer.data + buffer.used;
  if (slot[0] != 0 || std::memcmp(slot, slot + 1, size - 1) != 0) {
    violation("an activity buffer that is not zeroed");
  }
  std::memcpy(slot, record, size);
  buffer.used += size;
  buffer.finished_at = std::max(buffer.finished_at, finished_at);
}

namespace {

struct SharedRun {
  std::uint64_t device = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

int shared_runs() {
  const char* path = std::getenv("FAKE_SHARED_RUNS");
  static const int file =
      path == nullptr ? -1 : open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  return file;
}

}  // namespace

void read_shared_runs() {
  static off_t done = 0;
  for (SharedRun run; machine().primary_contexts.empty() &&
                      pread(shared_runs(), &run, sizeof run, done) == sizeof run;
       done += sizeof run) {
    std::vector<Run>& runs = machine().runs[static_cast<std::uint32_t>(run.device)];
    const std::uint64_t start = std::max(run.start, runs.empty() ? 0 : runs.back().end);
    runs.push_back({start, std::max(start, run.end), {}});
  }
}

void run_kernel(CUcontext context, const Kernel& kernel, std::uint32_t correlation,
                std::uint32_t graph) {
  Machine& m = machine();
  const std::scoped_lock lock(m.mutex);
  if (m.open_captures > 0) {
    return;
  }
  std::vector<Run>& runs = m.runs[context->device];
  const std::uint64_t start = std::max(now(), runs.empty() ? 0 : runs.back().end + kGapNs);
  runs.push_back({start, start + kernel.duration.count(), kernel});
  if (const SharedRun run{context->device, start, runs.back().end};
      shared_runs() >= 0 && write(shared_runs(), &run, sizeof run) < 0) {
    violation("the shared runs cannot be written");
  }
  if (const auto range = m.open_ranges.find(context->device); range != m.open_ranges.end()) {
    range->second.runs.push_back(runs.back());
  }
  KernelRecord record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.start = cupti_time(start);
  record.end = cupti_time(runs.back().end);
  record.contextId = context->id;
  record.deviceId = context->device;
  record.streamId = 7;
  record.gridX = static_cast<std::int32_t>(kernel.blocks);
  record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
  record.blockX = 256;
  record.registersPerThread = 32;
  record.localMemoryTotal_v2 =
      std::uint64_t{kSms} * 2048 * (m.drivers_local_bytes + (kernel.local_bytes + 15) / 16 * 16);
  record.staticSharedMemory = 1024;
  record.dynamicSharedMemory = 512;
  record.correlationId = correlation;
  record.graphId = graph;
  record.graphNodeId = kernel.graph_node;
  record.name = kernel.name_in_record;
  emit(record, runs.back().end);
}

CUcontext create_context(std::uint32_t device) {
  static auto* const contexts = new std::deque<CUctx_st>;
  CUcontext context = &contexts->emplace_back(CUctx_st{device});
  {
    const std::scoped_lock lock(machine().mutex);
    machine().primary_contexts.try_emplace(device, context);
  }
  const cuDevicePrimaryCtxRetain_params params{&context, static_cast<CUdevice>(device)};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain, nullptr, &params, nullptr,
              [&](std::uint32_t) { resource_event(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context); });
  return context;
}

CUcontext create_green_context(CUcontext parent, std::uint16_t sms) {
  static auto* const contexts = new std::deque<CUctx_st>;
  const auto id = static_cast<std::uint32_t>(contexts->size() + 1);
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuGreenCtxCreate, parent, nullptr, nullptr,
              [&](std::uint32_t) {
                if (machine().version >= 130200) {
                  emit(GreenContextRecord{.context = id, .tpcs = sms / 2U, .sms = sms});
                  return;
                }
                CUpti_ActivityContext3 record{};
                record.kind = CUPTI_ACTIVITY_KIND_CONTEXT;
                record.contextId = id;
                record.isGreenContext = 1;
                record.numMultiprocessors = sms;
                emit(record);
              });
  return &contexts->emplace_back(CUctx_st{parent->device, id});
}

void reset_device(CUcontext context) {
  synchronize(context);
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2, context, nullptr, nullptr,
              [&](std::uint32_t) {
                resource_event(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
              });
}

void launch(CUcontext context, const Kernel& kernel, int times) {
  const auto plain = geometry_of<cuLaunchKernel_params>(kernel);
  const auto cooperative = geometry_of<cuLaunchCooperativeKernel_params>(kernel);
  const auto config = geometry_of<CUlaunchConfig>(kernel);
  const cuLaunchKernelEx_params extended{&config, plain.f, nullptr, nullptr};
  const cuLaunchGrid_params legacy{nullptr, static_cast<int>(kernel.blocks), 1};
  const std::map<CUpti_driver_api_trace_cbid, const void*> others{
      {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &extended},
      {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz, &extended},
      {CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, &cooperative},
      {CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz, &cooperative},
      {CUPTI_DRIVER_TRACE_CBID_cuLaunchGrid, &legacy}};
  const void* params = others.contains(kernel.entry_point) ? others.at(kernel.entry_point) : &plain;
  for (int i = 0; i < times; ++i) {
    driver_call(kernel.entry_point, context, params, kernel.name,
                [&](std::uint32_t correlation) { run_kernel(context, kernel, correlation); });
  }
}

void launch_graph(CUcontext context, const std::vector<Kernel>& nodes) {
  {
    const std::scoped_lock lock(machine().mutex);
    machine().has_traced_graph |= machine().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  }
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, context, nullptr, nullptr,
              [&](std::uint32_t correlation) {
                for (const Kernel& node : nodes) {
                  run_kernel(context, node, correlation, 2);
                }
              });
}

// A node's handle points to its id.
std::uint64_t add_graph_node(std::uint64_t original) {
  static std::atomic<std::uint64_t> last_node = std::uint64_t{1} << 32U;
  std::uint64_t node = ++last_node;
  CUpti_GraphData graph{};
  graph.node = reinterpret_cast<CUgraphNode>(&node);
  CUpti_ResourceData data{};
  data.resourceDescriptor = &graph;
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
  if (original != 0) {
    graph.originalNode = reinterpret_cast<CUgraphNode>(&original);
    notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &data);
  }
  return node;
}

std::uint64_t capture_launch(CUcontext context, const char* name) {
  const auto params = geometry_of<cuLaunchKernel_params>({});
  std::uint64_t node = 0;
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, context, &params, name,
              [&](std::uint32_t /*correlation*/) { node = add_graph_node(); });
  return node;
}

std::uint32_t call_driver(CUpti_driver_api_trace_cbid function, CUcontext context,
                          const void* params) {
  std::uint32_t correlation = 0;
  driver_call(function, context, params, nullptr,
              [&](std::uint32_t its_own) { correlation = its_own; });
  return correlation;
}

void synchronize_stream(CUcontext context) {
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, context, nullptr, nullptr,
              [context](std::uint32_t) { synchronize(context); });
}

bool is_leaving_runtime() { return t_is_leaving_runtime; }

void synchronize_through_runtime(CUcontext context) {
  synchronize_stream(context);
  leave_runtime_wait();
}

bool is_watching_runtime() {
  const std::scoped_lock lock(machine().mutex);
  return machine().callbacks.contains(
      {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020});
}

void leave_runtime_wait() {
  int result = 0;
  CUpti_CallbackData data{};
  data.callbackSite = CUPTI_API_EXIT;
  data.functionReturnValue = &result;
  t_is_leaving_runtime = true;
  notify(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020, &data);
  t_is_leaving_runtime = false;
}

void load_module(CUcontext context, const std::string& cubin) {
  CUpti_ModuleResourceData module{0, cubin.size(), cubin.data()};
  CUpti_ResourceData data{};
  data.context = context;
  data.resourceDescriptor = &module;
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
}

void synchronize(CUcontext context) {
  std::unique_lock lock(machine().mutex);
  if (machine().open_captures > 0) {
    violation("a synchronisation during stream capture");
  }
  const std::vector<Run>& runs = machine().runs[context->device];
  const std::chrono::nanoseconds end(runs.empty() ? 0 : runs.back().end);
  lock.unlock();
  std::this_thread::sleep_until(std::chrono::system_clock::time_point(end));
}

void begin_capture() { change_captures(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, 1); }
void end_capture() { change_captures(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, -1); }

void switch_profiler(bool on) {
  call_driver(on ? CUPTI_DRIVER_TRACE_CBID_cuProfilerStart
                 : CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
}

void fatal_error(const char* message) {
  CUpti_StateData data{};
  data.notification.result = CUPTI_ERROR_HARDWARE;
  data.notification.message = message;
  notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
}

}  // namespace fake
