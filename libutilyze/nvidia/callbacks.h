// CUPTI's Callback API as a handful of typed events.
#pragma once

#include <utilyze/records.h>

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/pinned.h"
#include "nvidia/api.h"
#include "nvidia/memory_calls.h"

namespace utilyze::nvidia {

struct Launch {
  enum class Kind : std::uint8_t { kKernel, kGraph, kMultiDevice };

  Kind kind = Kind::kKernel;
  CUcontext context = nullptr;
  std::uint32_t correlation = 0;
  CUfunction function = nullptr;  ///< Null unless it launches one kernel.
  Shape shape;  ///< As far as the call tells: no registers, and only dynamic shared memory.
};

/// Called on the application's threads, or on ours when we call the driver.
class CallbackListener : Pinned {
 public:
  virtual ~CallbackListener() = default;

  /// False in a forked child, or once recording is over: no event is delivered then.
  [[nodiscard]] virtual bool listening() const = 0;

  /// The application asks for a device's primary context, which may take a while to create.
  virtual void context_requested(DeviceId device) = 0;
  virtual void context_created(CUcontext context, DeviceId device) = 0;
  virtual void context_ending(CUcontext context) = 0;
  /// The application is about to reset a device or destroy a context, or has created a green one.
  /// The records so far must be taken now, and flushing is allowed here.
  virtual void records_due() = 0;
  /// The application is about to create a green context. Flushing is allowed here.
  virtual void green_context_requested() = 0;
  /// The application is about to map memory of another process, which may be on another GPU.
  virtual void memory_importing() = 0;
  // These five come only once the Subscriber watches for them.
  virtual void module_loaded(std::string_view cubin) = 0;
  virtual void module_unloading() = 0;
  /// The application builds or launches a CUDA graph.
  virtual void graph_used() = 0;
  /// Besides that: it adds to a graph, or begins (1) or ends (-1) a capture.
  virtual void graph_building(int captures) = 0;
  /// One of the runtime's calls that wait for the GPU is about to return.
  virtual void wait_returned() = 0;
  /// cudaProfilerStart or cudaProfilerStop.
  virtual void profiler_switched(bool on) = 0;
  /// CUPTI reports trouble. After a fatal error it has shut itself down.
  virtual void cupti_state(CUptiResult result, std::string_view message, bool fatal) = 0;
};

/// The events that cost time on every launch. Each comes only once the Subscriber watches for it,
/// and on the launching thread.
class LaunchListener : Pinned {
 public:
  virtual ~LaunchListener() = default;

  virtual void launch_starting(const Launch& /*launch*/) {}
  virtual void launch_returned(bool /*succeeded*/) {}
  /// The application is about to launch a copy or a memset.
  virtual void transfer_starting(std::uint32_t /*correlation*/) {}
  virtual void stream_capture_changed(bool /*began*/) {}

  // The rest come only after Subscriber::watch_host().
  /// The application is about to wait for the GPU, or else to allocate or map memory.
  virtual void host_call_starting(bool /*waits*/) {}
  /// That call has returned, or the one that launched a copy or a memset.
  virtual void call_returned() {}
  virtual void memory_changed(const MemoryCall& /*call*/) {}
  virtual void managed_allocation_starting(std::uint32_t /*correlation*/) {}
  /// `original` is 0 unless the node is a copy, as those of an instantiated graph are. Such a node
  /// is also reported without its original.
  virtual void graph_node_added(std::uint64_t /*node*/, std::uint64_t /*original*/) {}
};

class Subscriber {
 public:
  explicit Subscriber(const Api& api) : api_(api) {}

  /// Becomes the process's one CUPTI subscriber. Once this has succeeded, neither this object nor
  /// the listeners may ever be destroyed.
  Status subscribe(CallbackListener& listener, LaunchListener& launches);

  /// Frees CUPTI for another tool. All that was watched must be asked for again.
  void unsubscribe();
  [[nodiscard]] bool is_subscribed() const { return handle_ != nullptr; }

  /// Watching launches costs about 0.7 µs each. A launch under way may then report only one end.
  Status watch_launches(bool on) const;
  Status watch_transfers() const;  ///< Copies and memsets.
  Status watch_stream_capture() const;
  /// Waits, memory and the building of graphs.
  Status watch_host() const;
  Status watch_modules() const;
  /// Lasts until unsubscribe(), whatever watch_launches() is told.
  Status watch_graphs() const;
  Status watch_runtime_waits() const;

 private:
  static void CUPTIAPI dispatch(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                const void* data) noexcept;
  Status claim();
  template <class Ids>
  Status watch(CUpti_CallbackDomain domain, const Ids& ids, bool on = true) const;
  Status watch_contexts() const;
  Status watch_by_name(bool (*wanted)(std::string_view)) const;

  const Api& api_;
  CallbackListener* listener_ = nullptr;
  LaunchListener* launches_ = nullptr;
  std::atomic<CUpti_SubscriberHandle> handle_ = nullptr;
  mutable std::atomic<bool> watches_graphs_ = false;
};

}  // namespace utilyze::nvidia
