// The driver's functions that allocate and free device memory, as one kind of event.
#pragma once

#include <cupti_driver_cbid.h>
#include <utilyze/records.h>

#include <cstdint>
#include <optional>
#include <span>

#include "nvidia/api.h"

namespace utilyze::nvidia {

/// Memory is known by its address or, under virtual memory management, by a handle that can be
/// mapped to addresses.
struct MemoryCall {
  enum class Kind : std::uint8_t {
    kAllocate,  ///< `bytes` at `address`.
    kFree,      ///< `address`.
    kCreate,    ///< `handle`, of `bytes`.
    kRetain,    ///< `handle` is one more reference to what is mapped at `address`.
    kRelease,   ///< `handle`.
    kMap,       ///< `handle` to `address`.
    kUnmap,     ///< All within `bytes` from `address`.
    kFail,      ///< There was no room for `bytes`.
  };

  Kind kind = Kind::kAllocate;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t handle = 0;
  DeviceId device = 0;
  CUcontext context = nullptr;  ///< Set if the memory ends with it.
};

std::span<const CUpti_driver_api_trace_cbid> memory_functions();

/// For a call that is about to give memory up. That must be noted first, as another thread can be
/// given the same address before this call has returned.
std::optional<MemoryCall> read_memory_entry(CUpti_CallbackId id, const CUpti_CallbackData& data);

/// For a call that has succeeded in taking memory.
std::optional<MemoryCall> read_memory_exit(const Api& api, CUpti_CallbackId id,
                                           const CUpti_CallbackData& data);

/// For a call that has found too little memory.
std::optional<MemoryCall> read_memory_failure(const Api& api, CUpti_CallbackId id,
                                              const CUpti_CallbackData& data);

}  // namespace utilyze::nvidia
