// A pretend machine with three GPUs, behind stand-ins for libcuda and libcupti that are compiled
// against the real headers. A test plays the application through this interface; libutilyze sees
// only the two libraries. It imitates the quirks seen on real hardware, but it proves our logic,
// never that CUPTI behaves so: the tests labelled "gpu" do that.
#pragma once

#include <cupti.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

struct CUctx_st {  // NOLINT(readability-identifier-naming): the driver's opaque type.
  std::uint32_t device = 0;
  std::uint32_t id = 0;
};

namespace fake {

inline constexpr int kDevices = 3;
inline constexpr int kSms = 100;

/// A kernel, and what the counters truly read while it runs.
struct Kernel {
  const char* name = "_Z4workv";
  std::chrono::nanoseconds duration = std::chrono::microseconds(100);
  unsigned blocks = kSms;
  double sm_pct = 90;
  double dram_pct = 30;
  CUpti_driver_api_trace_cbid entry_point = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
  std::uint64_t graph_node = 0;
  unsigned local_bytes = 0;
  const char* name_in_record = name;
  std::string_view module{};  ///< The bytes of its cubin.
  // The offsets of the two instructions at which PC sampling finds it.
  std::uint64_t waits_at = 0;
  std::uint64_t issues_at = 0;
};

struct Run {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  Kernel kernel;
};

struct Failure {
  int code = CUPTI_ERROR_UNKNOWN;
  int after_calls = 0;
  int until_calls = std::numeric_limits<int>::max();
};

struct Buffer {
  std::uint8_t* data = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::uint64_t finished_at = 0;  ///< When the last work in it ends.
};

struct OpenRange {
  CUcontext context = nullptr;
  std::vector<Run> runs{};
};

/// What the driver knows of an address.
struct Pointer {
  int device = 0;
  unsigned type = CU_MEMORYTYPE_DEVICE;
  bool is_managed = false;
};

/// Set the first group before injecting; hold `mutex` for anything later.
struct Machine {
  std::uint32_t version = 130001;
  std::map<std::string, Failure> failures;
  std::set<std::uint32_t> busy_devices;  ///< Whose counters are taken.
  std::string other_subscriber;
  std::map<CUdeviceptr, Pointer> pointers;
  int visible_devices = kDevices;
  int compute_major = 9;
  unsigned drivers_local_bytes = 576;  ///< For each thread, beside a kernel's own.
  std::size_t dropped_records = 0;
  bool overflow_next_decode = false;
  /// Each decode ends within a sample, whose values are garbage if the next has a new image.
  bool splits_samples = false;
  std::chrono::milliseconds cpu_of_next_decode{0};
  bool hang_in_flush = false;
  bool mig = false;  ///< The devices are MIG instances.
  /// While set, a sampler or Range Profiler that has a metric of the unit "nvlrx" gives nothing.
  bool nvlink_is_silent = true;
  bool l2_is_silent = false;  ///< The same for the unit "lts", and so for the default set.
  /// A tool has replaced CUPTI's clock by one that counts cycles.
  std::atomic<bool> counts_cycles = false;
  std::size_t free_bytes = 40'000'000'000;
  unsigned busy_pct = 50;  ///< What NVML says.
  std::chrono::milliseconds profiler_start_up{0};
  std::chrono::milliseconds nvml_start_up{0};

  std::recursive_mutex mutex;
  std::map<std::string, int> calls;
  CUpti_CallbackFunc subscriber = nullptr;
  void* subscriber_data = nullptr;
  std::set<std::pair<int, std::uint32_t>> callbacks;
  CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;
  std::set<int> kinds;
  std::set<int> unified_memory_counters;
  std::deque<Buffer> buffers;
  std::map<std::uint32_t, std::vector<Run>> runs;  ///< By device.
  std::map<std::uint32_t, OpenRange> open_ranges;  ///< By device.
  std::map<std::uint32_t, CUcontext> primary_contexts;
  int context_references = 0;  ///< Those that the library has retained and not released.
  std::atomic<bool> inside_nvml = false;
  bool profiler_torn_down = false;
  bool has_traced_graph = false;
  bool is_detached = false;
  int open_captures = 0;
  std::uint32_t last_correlation = 0;
};

Machine& machine();
std::uint64_t now();

/// A time on CUPTI's clock.
std::uint64_t cupti_time(std::uint64_t time);

/// Ends the process at once: the injected library did something that would harm a real host.
[[noreturn]] void violation(const char* what);

/// Counts a call of the stand-in libraries, and gives the code that it is to fail with, or 0.
int enter(const char* function);

/// Whether the calling thread is in the callback of a runtime call that returns.
bool is_leaving_runtime();

std::size_t record_size(CUpti_ActivityKind kind);

/// Appends a record if its kind is enabled.
void emit_bytes(const void* record, std::uint64_t finished_at);
template <class Record>
void emit(const Record& record, std::uint64_t finished_at = 0) {
  emit_bytes(&record, finished_at);
}

/// Queues a kernel on the device, with no callback.
void run_kernel(CUcontext context, const Kernel& kernel, std::uint32_t correlation,
                std::uint32_t graph = 0);

/// If FAKE_SHARED_RUNS names a file, kernels are listed there, and a process without any of its own
/// takes in with this call what others have run.
void read_shared_runs();

// What an application does.
CUcontext create_context(std::uint32_t device);
CUcontext create_green_context(CUcontext parent, std::uint16_t sms);
void reset_device(CUcontext context);
void launch(CUcontext context, const Kernel& kernel = {}, int times = 1);
void launch_graph(CUcontext context, const std::vector<Kernel>& nodes);
/// Returns the node's id. `original` is that of the node which it is a copy of, or 0.
std::uint64_t add_graph_node(std::uint64_t original = 0);
/// A launch into a graph that is being captured. Returns the node's id.
std::uint64_t capture_launch(CUcontext context, const char* name);
/// With no effect but its callbacks. Returns its correlation.
std::uint32_t call_driver(CUpti_driver_api_trace_cbid function, CUcontext context = nullptr,
                          const void* params = nullptr);
void synchronize_stream(CUcontext context);  ///< As synchronize(), but with callbacks.
void synchronize_through_runtime(CUcontext context);
/// A wait for some other stream returns.
void leave_runtime_wait();
bool is_watching_runtime();
void load_module(CUcontext context, const std::string& cubin);
void synchronize(CUcontext context);
void begin_capture();
void end_capture();
void switch_profiler(bool on);
void fatal_error(const char* message);

}  // namespace fake

/// Begins a function of a stand-in library: takes the machine's lock, and fails if told to.
#define FAKE_ENTER(Result)                                 \
  const std::scoped_lock fake_lock(fake::machine().mutex); \
  if (const int fake_code = fake::enter(__func__)) {       \
    return static_cast<Result>(fake_code);                 \
  }
