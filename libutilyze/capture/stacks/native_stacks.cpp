#include "capture/stacks/native_stacks.h"

#include <link.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <string_view>

#include "trace/build_id.h"

namespace utilyze::capture {
namespace {

using Call = NativeStacks::Call;

constexpr std::size_t kMaxDepth = 256;
constexpr std::size_t kMaxSteps = 1U << 16U;

/// The list has room for kMaxDepth calls, so that nothing throws inside the unwinder.
_Unwind_Reason_Code add_call(_Unwind_Context* context, void* argument) {
  auto& calls = *static_cast<std::vector<Call>*>(argument);
  const std::uintptr_t address = _Unwind_GetIP(context);
  if (address == 0 || calls.size() == kMaxDepth) {
    return _URC_END_OF_STACK;
  }
  // The call instruction pushed the address just below the caller's stack pointer.
  calls.push_back({address, _Unwind_GetCFA(context) - sizeof address});
  return _URC_NO_REASON;
}

struct ModuleSearch {
  std::uintptr_t address = 0;
  const char* path = nullptr;
  std::uintptr_t bias = 0;
  std::span<const ElfW(Phdr)> segments{};
};

int look_in_module(dl_phdr_info* module, std::size_t /*size*/, void* argument) {
  auto& search = *static_cast<ModuleSearch*>(argument);
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  const bool holds_it = std::ranges::any_of(segments, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD &&
           search.address - module->dlpi_addr - segment.p_vaddr < segment.p_memsz;
  });
  if (holds_it) {
    search = {search.address, module->dlpi_name, module->dlpi_addr, segments};
  }
  return holds_it ? 1 : 0;
}

/// The module stays loaded meanwhile, since this thread is inside it.
Location locate(std::uintptr_t address) {
  ModuleSearch module{address};
  if (dl_iterate_phdr(look_in_module, &module) == 0) {
    return {.kind = FrameKind::kNative};  // Code that was generated at run time.
  }
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::canonical(*module.path == '\0' ? "/proc/self/exe" : module.path, error);
  Location location{.kind = FrameKind::kNative,
                    .file = error ? module.path : path.string(),
                    .address = address - module.bias};
  for (const ElfW(Phdr) & segment : module.segments) {
    if (segment.p_type == PT_NOTE && location.build_id.empty()) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* notes = reinterpret_cast<const char*>(module.bias + segment.p_vaddr);
      location.build_id = build_id_in({notes, segment.p_memsz}, segment.p_align);
    }
  }
  if (location.build_id.empty()) {
    location.build_id = stand_in_build_id(location.file);
  }
  return location;
}

std::string_view name_of_binary(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_below_the_application(std::string_view binary) {
  return std::ranges::any_of(
      std::array{"libutilyze.so", "libcupti.so", "libcuda.so"},
      [name = name_of_binary(binary)](const char* prefix) { return name.starts_with(prefix); });
}

const FrameTable::Known* place_of_call(std::uintptr_t return_address, FrameTable& frames) {
  // One byte back lies the call itself, which may be on another line.
  const std::uintptr_t address = return_address - 1;
  return frames.location(mixed(0, address), [&] { return std::optional(locate(address)); });
}

/// Stops at the first call from beyond CUDA, or in no binary. It allocates nothing.
_Unwind_Reason_Code find_caller(_Unwind_Context* context, void* argument) {
  ModuleSearch module{_Unwind_GetIP(context) - 1};
  if (dl_iterate_phdr(look_in_module, &module) == 0) {
    return _URC_END_OF_STACK;
  }
  if (is_below_the_application(module.path) ||
      name_of_binary(module.path).starts_with("libcudart")) {
    return _URC_NO_REASON;
  }
  *static_cast<std::uintptr_t*>(argument) = _Unwind_GetIP(context);
  return _URC_END_OF_STACK;
}

StackId intern(std::span<const Call> calls, FrameTable& frames) {
  StackId stack = 0;
  for (const Call& call : calls | std::views::reverse) {
    const FrameTable::Known* known = place_of_call(call.return_address, frames);
    if (known != nullptr && is_below_the_application(known->first.file)) {
      break;
    }
    stack = known == nullptr ? 0 : frames.push(stack, *known);
    if (stack == 0) {
      break;
    }
  }
  return stack;
}

/// Not instrumented, because a sanitizer takes another function's frame for out of bounds.
__attribute__((no_sanitize("address"))) std::uintptr_t word_at(std::uintptr_t slot) {
  return *reinterpret_cast<const std::uintptr_t*>(slot);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

std::string_view calling_binary(FrameTable& frames) {
  std::uintptr_t return_address = 0;
  _Unwind_Backtrace(find_caller, &return_address);
  const FrameTable::Known* known =
      return_address == 0 ? nullptr : place_of_call(return_address, frames);
  return known == nullptr ? std::string_view() : known->first.file;
}

// A fibre's stack can be unmapped, so only places on the thread's own stack are ever read again.
bool NativeStacks::is_on_own_stack(std::uintptr_t address) {
  if (pthread_attr_t attributes; stack_high_ == 0) {
    stack_high_ = 1;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      void* low = nullptr;
      std::size_t size = 0;
      pthread_attr_getstack(&attributes, &low, &size);
      pthread_attr_destroy(&attributes);
      stack_low_ = reinterpret_cast<std::uintptr_t>(low);
      stack_high_ = stack_low_ + size;
    }
  }
  return address >= stack_low_ && address + sizeof address <= stack_high_;
}

void NativeStacks::remember(std::uintptr_t origin, std::span<const Call> calls, StackId stack) {
  const auto can_be_read_again = [this](const Call& call) {
    return is_on_own_stack(call.slot) && word_at(call.slot) == call.return_address;
  };
  if (calls.empty() || !is_on_own_stack(origin) || !std::ranges::all_of(calls, can_be_read_again)) {
    return;
  }
  if (steps_.size() >= kMaxSteps) {
    steps_.clear();
  }
  std::uint64_t path = origin;
  for (const Call& call : calls) {
    steps_[path] = {call.slot};
    path = mixed(mixed(path, call.slot), call.return_address);
  }
  steps_[path] = {0, stack};
}

__attribute__((noinline)) StackId NativeStacks::own_stack(FrameTable& frames) {
  const auto origin = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::uint64_t path = origin;
  for (auto step = steps_.find(path); step != steps_.end(); step = steps_.find(path)) {
    const auto [slot, stack] = step->second;
    if (slot == 0) {
      return stack;
    }
    path = mixed(mixed(path, slot), word_at(slot));
  }
  std::vector<Call> calls;
  calls.reserve(kMaxDepth);
  _Unwind_Backtrace(add_call, &calls);
  std::erase_if(calls, [origin](const Call& call) { return call.slot < origin; });
  const StackId stack = intern(calls, frames);
  remember(origin, calls, stack);
  return stack;
}

}  // namespace utilyze::capture
