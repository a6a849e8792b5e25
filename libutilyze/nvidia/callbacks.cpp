#include "nvidia/callbacks.h"

#include <cupti.h>

#include <algorithm>
#include <array>
#include <span>

#include "trace/vocabulary.h"

namespace utilyze::nvidia {
namespace {

#define UTILYZE_ID(name) CUPTI_DRIVER_TRACE_CBID_##name

constexpr std::array kAlwaysWatched{UTILYZE_ID(cuDevicePrimaryCtxRetain),
                                    UTILYZE_ID(cuDevicePrimaryCtxReset),
                                    UTILYZE_ID(cuDevicePrimaryCtxReset_v2),
                                    UTILYZE_ID(cuDevicePrimaryCtxRelease),
                                    UTILYZE_ID(cuDevicePrimaryCtxRelease_v2),
                                    UTILYZE_ID(cuCtxDestroy),
                                    UTILYZE_ID(cuCtxDestroy_v2),
                                    UTILYZE_ID(cuProfilerStart),
                                    UTILYZE_ID(cuProfilerStop)};

constexpr std::array kImports{UTILYZE_ID(cuIpcOpenMemHandle), UTILYZE_ID(cuIpcOpenMemHandle_v2),
                              UTILYZE_ID(cuMemImportFromShareableHandle),
                              UTILYZE_ID(cuMemPoolImportFromShareableHandle)};

constexpr std::array kGreenContexts{UTILYZE_ID(cuGreenCtxCreate)};

constexpr std::array kLaunches{UTILYZE_ID(cuLaunchKernel),
                               UTILYZE_ID(cuLaunchKernel_ptsz),
                               UTILYZE_ID(cuLaunchKernelEx),
                               UTILYZE_ID(cuLaunchKernelEx_ptsz),
                               UTILYZE_ID(cuLaunchCooperativeKernel),
                               UTILYZE_ID(cuLaunchCooperativeKernel_ptsz),
                               UTILYZE_ID(cuLaunchCooperativeKernelMultiDevice),
                               UTILYZE_ID(cuLaunch),
                               UTILYZE_ID(cuLaunchGrid),
                               UTILYZE_ID(cuLaunchGridAsync),
                               UTILYZE_ID(cuGraphLaunch),
                               UTILYZE_ID(cuGraphLaunch_ptsz)};
constexpr std::size_t kGraphLaunches = 2;  // The last of those.

constexpr std::array kCaptureBegins{
    UTILYZE_ID(cuStreamBeginCapture),        UTILYZE_ID(cuStreamBeginCapture_ptsz),
    UTILYZE_ID(cuStreamBeginCapture_v2),     UTILYZE_ID(cuStreamBeginCapture_v2_ptsz),
    UTILYZE_ID(cuStreamBeginCaptureToGraph), UTILYZE_ID(cuStreamBeginCaptureToGraph_ptsz)};

constexpr std::array kCaptureEnds{UTILYZE_ID(cuStreamEndCapture),
                                  UTILYZE_ID(cuStreamEndCapture_ptsz)};

constexpr std::array kRuntimeWaits{CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020,
                                   CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020,
                                   CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_ptsz_v7000,
                                   CUPTI_RUNTIME_TRACE_CBID_cudaEventSynchronize_v3020,
                                   CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020};

constexpr std::array kGraphEvents{
    CUPTI_CBID_RESOURCE_GRAPH_CREATED, CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED};

constexpr auto kDriver = CUPTI_CB_DOMAIN_DRIVER_API;
constexpr auto kResource = CUPTI_CB_DOMAIN_RESOURCE;

using DriverIds = std::span<const CUpti_driver_api_trace_cbid>;

bool among(DriverIds ids, CUpti_CallbackId id) {
  return std::ranges::find(ids, static_cast<CUpti_driver_api_trace_cbid>(id)) != ids.end();
}

template <class Params>
void read_geometry(const Params& params, Shape& shape) {
  shape.grid = {params.gridDimX, params.gridDimY, params.gridDimZ};
  shape.block = {params.blockDimX, params.blockDimY, params.blockDimZ};
  shape.shared_bytes = params.sharedMemBytes;
}

template <class Params>
void read_kernel_launch(const void* params, Launch& launch) {
  launch.function = static_cast<const Params*>(params)->f;
  read_geometry(*static_cast<const Params*>(params), launch.shape);
}

// The _ptsz forms have the same parameters as the plain ones.
Launch read_launch(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  Launch launch{.context = data.context, .correlation = data.correlationId, .shape = {}};
  const void* params = data.functionParams;
  switch (id) {
    case UTILYZE_ID(cuGraphLaunch):
    case UTILYZE_ID(cuGraphLaunch_ptsz):
      launch.kind = Launch::Kind::kGraph;
      return launch;
    case UTILYZE_ID(cuLaunchCooperativeKernelMultiDevice):
      launch.kind = Launch::Kind::kMultiDevice;
      return launch;
    case UTILYZE_ID(cuLaunchKernel):
    case UTILYZE_ID(cuLaunchKernel_ptsz):
      read_kernel_launch<cuLaunchKernel_params>(params, launch);
      break;
    case UTILYZE_ID(cuLaunchCooperativeKernel):
    case UTILYZE_ID(cuLaunchCooperativeKernel_ptsz):
      read_kernel_launch<cuLaunchCooperativeKernel_params>(params, launch);
      break;
    case UTILYZE_ID(cuLaunchKernelEx):
    case UTILYZE_ID(cuLaunchKernelEx_ptsz):
      launch.function = static_cast<const cuLaunchKernelEx_params*>(params)->f;
      if (const auto* config = static_cast<const cuLaunchKernelEx_params*>(params)->config) {
        read_geometry(*config, launch.shape);
      }
      break;
    case UTILYZE_ID(cuLaunchGrid):
    case UTILYZE_ID(cuLaunchGridAsync): {
      const auto& grid = *static_cast<const cuLaunchGrid_params*>(params);
      launch.shape.grid = {static_cast<std::uint32_t>(grid.grid_width),
                           static_cast<std::uint32_t>(grid.grid_height), 1};
      break;
    }
    default:
      break;
  }
  launch.shape.name = data.symbolName == nullptr ? "" : data.symbolName;
  return launch;
}

bool synchronises(std::string_view function) {
  return function.find("Synchronize") != std::string_view::npos;
}

void on_memory_entry(LaunchListener& launches, CUpti_CallbackId id,
                     const CUpti_CallbackData& data) {
  if (const std::optional<MemoryCall> call = read_memory_entry(id, data)) {
    launches.memory_changed(*call);
  }
  launches.host_call_starting(id == UTILYZE_ID(cuMemFree_v2));  // It waits for the whole device.
}

void on_driver_entry(CallbackListener& listener, LaunchListener& launches, CUpti_CallbackId id,
                     const CUpti_CallbackData& data) {
  if (among(kLaunches, id)) {
    const Launch launch = read_launch(id, data);
    if (launch.kind == Launch::Kind::kGraph) {
      listener.graph_used();
    }
    launches.launch_starting(launch);
  } else if (among(kCaptureBegins, id)) {
    listener.graph_building(1);
    launches.stream_capture_changed(true);
  } else if (id == UTILYZE_ID(cuDevicePrimaryCtxRetain)) {
    listener.context_requested(
        static_cast<const cuDevicePrimaryCtxRetain_params*>(data.functionParams)->dev);
  } else if (id == UTILYZE_ID(cuProfilerStart) || id == UTILYZE_ID(cuProfilerStop)) {
    listener.profiler_switched(id == UTILYZE_ID(cuProfilerStart));
  } else if (id == UTILYZE_ID(cuGreenCtxCreate)) {
    listener.green_context_requested();
  } else if (among(kImports, id)) {
    listener.memory_importing();
  } else if (among(kAlwaysWatched, id)) {
    listener.records_due();
  } else if (among(memory_functions(), id)) {
    on_memory_entry(launches, id, data);
  } else if (id == UTILYZE_ID(cuMemAllocManaged)) {
    launches.managed_allocation_starting(data.correlationId);
  } else if (data.functionName != nullptr && synchronises(data.functionName)) {
    launches.host_call_starting(true);
  } else if (!among(kCaptureEnds, id)) {
    launches.transfer_starting(data.correlationId);
  }
}

void on_driver_exit(const Api& api, CallbackListener& listener, LaunchListener& launches,
                    CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const CUresult result = *static_cast<const CUresult*>(data.functionReturnValue);
  if (among(kLaunches, id)) {
    launches.launch_returned(result == CUDA_SUCCESS);
    return;
  }
  if (id == UTILYZE_ID(cuGreenCtxCreate)) {
    // Another thread's buffer could otherwise bring the context's kernels before its own record.
    listener.records_due();
    return;
  }
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY) {
    const auto read = result == CUDA_SUCCESS ? read_memory_exit : read_memory_failure;
    if (const std::optional<MemoryCall> call = read(api, id, data)) {
      launches.memory_changed(*call);
    }
  }
  launches.call_returned();
  // An invalidated capture ends too; any other failure leaves it as it was.
  const bool ended = among(kCaptureEnds, id) &&
                     (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                      result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  if (ended || (among(kCaptureBegins, id) && result != CUDA_SUCCESS)) {
    listener.graph_building(-1);
    launches.stream_capture_changed(false);
  }
}

#undef UTILYZE_ID

void on_graph_node(const Api& api, LaunchListener& launches, bool is_copy,
                   const CUpti_GraphData& graph) {
  std::uint64_t node = 0;
  std::uint64_t original = 0;
  if (api.cuptiGetGraphNodeId(graph.node, &node).ok() &&
      (!is_copy || api.cuptiGetGraphNodeId(graph.originalNode, &original).ok())) {
    launches.graph_node_added(node, original);
  }
}

void on_resource(const Api& api, CallbackListener& listener, LaunchListener& launches,
                 CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (std::ranges::count(kGraphEvents, static_cast<CUpti_CallbackIdResource>(id)) != 0) {
    listener.graph_building(0);
    listener.graph_used();
  }
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    on_graph_node(api, launches, id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                  *static_cast<const CUpti_GraphData*>(data.resourceDescriptor));
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
    listener.module_loaded({module.pCubin, module.pCubin == nullptr ? 0 : module.cubinSize});
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    listener.module_unloading();
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    listener.context_ending(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    DeviceId device = 0;
    if (const Status found = api.cuptiGetDeviceId(data.context, &device); found.ok()) {
      listener.context_created(data.context, device);
    } else {
      listener.cupti_state(static_cast<CUptiResult>(found.code()), found.message(), false);
    }
  }
}

}  // namespace

void Subscriber::dispatch(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) noexcept {
  const auto& self = *static_cast<const Subscriber*>(user);
  CallbackListener& listener = *self.listener_;
  if (!listener.listening()) {
    return;
  }
  try {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      const auto& call = *static_cast<const CUpti_CallbackData*>(data);
      if (call.callbackSite == CUPTI_API_ENTER) {
        on_driver_entry(listener, *self.launches_, id, call);
      } else {
        on_driver_exit(self.api_, listener, *self.launches_, id, call);
      }
    } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
      if (const auto& call = *static_cast<const CUpti_CallbackData*>(data);
          call.callbackSite == CUPTI_API_EXIT &&
          *static_cast<const int*>(call.functionReturnValue) == 0) {
        listener.wait_returned();
      }
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      on_resource(self.api_, listener, *self.launches_, id,
                  *static_cast<const CUpti_ResourceData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_STATE) {
      const auto& state = static_cast<const CUpti_StateData*>(data)->notification;
      if (id == CUPTI_CBID_STATE_FATAL_ERROR) {
        *self.api_.cupti.closed = true;
      }
      listener.cupti_state(state.result, state.message == nullptr ? "" : state.message,
                           id == CUPTI_CBID_STATE_FATAL_ERROR);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory; escaping would abort the host.
  }
}

// Only the second version of the call names the tool that holds CUPTI. But from 13.3 it belongs to
// the V2 interface, which may not be mixed with the V1 calls that we make.
Status Subscriber::claim() {
  CUpti_SubscriberHandle handle = nullptr;
  std::array<char, 256> holder{};
  SubscriberNames names{sizeof names, "libutilyze", holder.data(), holder.size() - 1};
  Status status = api_.subscribe_v2.pointer() == nullptr || api_.version >= kCupti13u3
                      ? api_.cuptiSubscribe(&handle, dispatch, this)
                      : api_.subscribe_v2(&handle, dispatch, this, &names);
  handle_ = status.ok() ? handle : nullptr;
  if (!status.ok() && holder.front() != '\0') {
    return Status::error(status.message() + "; the holder is " + holder.data(),
                         status.error_code());
  }
  return status;
}

template <class Ids>
Status Subscriber::watch(CUpti_CallbackDomain domain, const Ids& ids, bool on) const {
  CUpti_SubscriberHandle handle = handle_;
  for (const auto id : ids) {
    UTILYZE_TRY(api_.cuptiEnableCallback(on ? 1 : 0, handle, domain, id));
  }
  return {};
}

Status Subscriber::watch_contexts() const {
  UTILYZE_TRY(watch(kResource, std::array{CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                                          CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}));
  // Early 12.x releases have no such domain, and no green contexts.
  static_cast<void>(watch(kDriver, kGreenContexts));
  static_cast<void>(api_.cuptiEnableDomain(1, handle_, CUPTI_CB_DOMAIN_STATE));
  UTILYZE_TRY(watch(kDriver, kImports));
  return watch(kDriver, kAlwaysWatched);
}

Status Subscriber::subscribe(CallbackListener& listener, LaunchListener& launches) {
  if (listener_ == nullptr) {  // Later, a callback of the last burst may still be reading them.
    listener_ = &listener;
    launches_ = &launches;
  }
  UTILYZE_TRY(claim());
  Status watching = watch_contexts();
  if (!watching.ok()) {
    unsubscribe();
  }
  return watching;
}

void Subscriber::unsubscribe() {
  watches_graphs_ = false;
  if (CUpti_SubscriberHandle handle = handle_.exchange(nullptr)) {
    static_cast<void>(api_.cuptiUnsubscribe(handle));
  }
}

Status Subscriber::watch_modules() const {
  return watch(kResource, std::array{CUPTI_CBID_RESOURCE_MODULE_LOADED,
                                     CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING});
}

Status Subscriber::watch_graphs() const {
  watches_graphs_ = true;
  UTILYZE_TRY(watch(kResource, kGraphEvents));
  UTILYZE_TRY(watch_stream_capture());
  return watch(kDriver, std::span(kLaunches).last(kGraphLaunches));
}

Status Subscriber::watch_runtime_waits() const {
  return watch(CUPTI_CB_DOMAIN_RUNTIME_API, kRuntimeWaits);
}

Status Subscriber::watch_launches(bool on) const {
  UTILYZE_TRY(watch(kDriver, std::span(kLaunches).first(kLaunches.size() - kGraphLaunches), on));
  const auto graphs = std::span(kLaunches).last(kGraphLaunches);
  UTILYZE_TRY(watch(kDriver, graphs, on || watches_graphs_));
  // Another thread may have asked for graphs meanwhile.
  return !on && watches_graphs_ ? watch(kDriver, graphs) : Status();
}

// Over a hundred driver functions copy or set memory, and each release adds some, and new versions
// of those that wait. So they are found by name.
Status Subscriber::watch_by_name(bool (*wanted)(std::string_view)) const {
  constexpr CUpti_CallbackId kMaxIds = 2 * CUPTI_DRIVER_TRACE_CBID_SIZE;
  for (CUpti_CallbackId id = 1; id < kMaxIds; ++id) {
    const char* name = nullptr;
    if (api_.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name).ok() && name != nullptr &&
        wanted(name)) {
      UTILYZE_TRY(api_.cuptiEnableCallback(1, handle_, CUPTI_CB_DOMAIN_DRIVER_API, id));
    }
  }
  return {};
}

Status Subscriber::watch_transfers() const {
  return watch_by_name(
      [](std::string_view name) { return name.starts_with("cuMem") && launches_work(name); });
}

Status Subscriber::watch_host() const {
  UTILYZE_TRY(watch(kResource, std::array{CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                                          CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED}));
  UTILYZE_TRY(watch(kDriver, memory_functions()));
  return watch_by_name(
      [](std::string_view name) { return synchronises(name) || name == "cuMemAllocManaged"; });
}

Status Subscriber::watch_stream_capture() const {
  UTILYZE_TRY(watch(kDriver, kCaptureEnds));
  return watch(kDriver, kCaptureBegins);
}

}  // namespace utilyze::nvidia
