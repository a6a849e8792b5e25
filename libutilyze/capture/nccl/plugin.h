// Versions 4 and 5 of NCCL's interface for profilers, through which it reports its collectives.
#pragma once

#include <cstddef>
#include <cstdint>

namespace utilyze::capture {

/// What NCCL passes to start_event(). The union's members that we do not read are left out.
struct NcclEvent {
  static constexpr int kCollective = 2;
  static constexpr int kMessage = 4;
  static constexpr int kCollectiveCall = 512;  ///< From version 5.

  struct Collective {
    std::uint64_t number;
    const char* function;
    const void* input;
    void* output;
    std::size_t count;
    int root;
    const char* type;
  };
  struct Message {
    const char* function;
    void* buffer;
    const char* type;
    std::size_t count;
    int peer;
  };
  struct CollectiveCall {
    const char* function;
    std::size_t count;
    const char* type;
    int root;
    void* stream;
    bool is_captured;
  };

  std::uint64_t kind;  ///< In version 4, only its first byte is set.
  void* parent;
  int rank;
  union {
    Collective collective;
    Message message;
    CollectiveCall call;
  };
};

/// Each function returns 0, which is success.
template <class... InitArguments>
struct NcclProfiler {
  const char* name;
  int (*init)(void** group, InitArguments..., int nodes, int size, int rank, void* logger);
  int (*start_event)(void* group, void** handle, const NcclEvent* event);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, void* arguments);
  int (*finalize)(void* group);
};

// Their arguments are the mask of wanted events, the communicator's name and its hash.
using NcclProfiler4 = NcclProfiler<int*, const char*, std::uint64_t>;
using NcclProfiler5 = NcclProfiler<std::uint64_t, int*, const char*>;

}  // namespace utilyze::capture
