#include "capture/pytorch/caching_allocator.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "base/file.h"
#include "inspect/safe_memory.h"

namespace utilyze::capture {
namespace {

constexpr std::string_view kAllocatorLibrary = "libc10_cuda";
constexpr std::string_view kTheAllocator = "_ZN3c104cuda20CUDACachingAllocator9allocatorE";
constexpr std::string_view kAttachObserver =
    "NativeCachingAllocator25attachOutOfMemoryObserverESt8functionIFvlmmmEE";
constexpr std::string_view kAttachTracker = "NativeCachingAllocator27attachAllocatorTraceTrackerE";

/// The first members of a TraceEntry.
struct AllocatorEvent {
  static constexpr std::uint32_t kAllocated = 0;
  static constexpr std::uint32_t kFreed = 1;

  std::uint32_t action;
  std::int8_t device;
  std::uint64_t address;
  std::array<std::uintptr_t, 3> context_and_stream;
  std::uint64_t bytes;
};

/// The allocator's library, if one of the nearest callers lies in it.
Dl_info calling_allocator() {
  struct Search {
    Dl_info found{};
    int frames_left = 48;
  } search;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& [found, frames_left] = *static_cast<Search*>(state);
        Dl_info info{};
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (dladdr(reinterpret_cast<void*>(_Unwind_GetIP(context)), &info) != 0 &&
            std::string_view(info.dli_fname).find(kAllocatorLibrary) != std::string_view::npos) {
          found = info;
          return _URC_END_OF_STACK;
        }
        return --frames_left > 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &search);
  return search.found;
}

template <class Item>
std::vector<Item> items_at(const File& file, std::uint64_t offset, std::uint64_t bytes) {
  constexpr std::uint64_t kMaxTableBytes = 1U << 24U;
  const std::string raw = file.read_at(offset, std::min(bytes, kMaxTableBytes));
  std::vector<Item> items(raw.size() / sizeof(Item));
  std::copy_n(raw.begin(), items.size() * sizeof(Item), reinterpret_cast<char*>(items.data()));
  return items;
}

/// The offsets of the first symbols whose names have these parts. 0 for one that is not there.
std::array<std::uint64_t, 3> symbols_in(const File& file,
                                        const std::array<std::string_view, 3>& parts) {
  std::array<std::uint64_t, 3> offsets{};
  std::vector<Elf64_Ehdr> header = items_at<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  header.resize(1);
  const auto sections =
      items_at<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) {
    return offsets;
  }
  const Elf64_Shdr& strings = sections[table->sh_link];
  std::vector<char> names = items_at<char>(file, strings.sh_offset, strings.sh_size);
  names.push_back(0);
  for (const Elf64_Sym& symbol : items_at<Elf64_Sym>(file, table->sh_offset, table->sh_size)) {
    const std::string_view name = &names[std::min<std::size_t>(symbol.st_name, names.size() - 1)];
    for (std::size_t at = 0; at < parts.size(); ++at) {
      // A compiler's pieces of a function have a suffix after a dot.
      if (name.starts_with("_ZN3c10") && name.find(parts.at(at)) != std::string_view::npos &&
          name.find('.') == std::string_view::npos) {
        offsets.at(at) = symbol.st_value;
      }
    }
  }
  return offsets;
}

bool has_method(std::uintptr_t object, std::uintptr_t method) {
  constexpr std::size_t kMaxMethods = 96;
  inspect::SafeMemory memory;
  const auto table = memory.load<std::uintptr_t>(object);
  for (std::size_t at = 0; at < kMaxMethods; ++at) {
    if (memory.load<std::uintptr_t>(table + at * sizeof(void*)) == method) {
      return true;
    }
  }
  return false;
}

template <class Signature>
void call_with(std::uintptr_t method, std::uintptr_t object, std::function<Signature> callback) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  reinterpret_cast<void (*)(std::uintptr_t, std::function<Signature>)>(method)(object,
                                                                               std::move(callback));
}

}  // namespace

// A forked child frees the tensors that it inherited, and may find our locks held.
void CachingAllocator::report(const nvidia::MemoryCall& call) noexcept {
  try {
    if (getpid() == pid_) {
      listener_(call);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory; escaping would abort the host.
  }
}

bool CachingAllocator::attach(const char* path, std::uintptr_t base) {
  using Kind = nvidia::MemoryCall::Kind;
  const Result<File> file = File::open(path, O_RDONLY);
  if (!file.ok()) {
    return false;
  }
  const auto [pointer, observe, track] =
      symbols_in(*file, {kTheAllocator, kAttachObserver, kAttachTracker});
  const auto allocator = inspect::SafeMemory().load<std::uintptr_t>(base + pointer);
  if (!has_method(allocator, base + observe) || !has_method(allocator, base + track)) {
    return false;
  }
  pid_ = getpid();
  call_with<void(std::int64_t, std::size_t, std::size_t, std::size_t)>(
      base + observe, allocator,
      [this](std::int64_t device, std::size_t bytes, std::size_t /*all*/, std::size_t /*free*/) {
        report({Kind::kFail, 0, bytes, 0, static_cast<DeviceId>(device)});
      });
  if (with_tensors_) {
    call_with<void(const AllocatorEvent&)>(
        base + track, allocator, [this](const AllocatorEvent& event) {
          if (event.action <= AllocatorEvent::kFreed && event.device >= 0) {
            report({event.action == AllocatorEvent::kAllocated ? Kind::kAllocate : Kind::kFree,
                    event.address, event.bytes, 0, static_cast<DeviceId>(event.device)});
          }
        });
  }
  return true;
}

void CachingAllocator::attach_if_calling() {
  if (state_ != State::kUnseen || tries_left_ <= 0) {
    return;
  }
  --tries_left_;
  State unseen = State::kUnseen;
  if (const Dl_info library = calling_allocator();
      library.dli_fname != nullptr && state_.compare_exchange_strong(unseen, State::kRefused) &&
      attach(library.dli_fname, reinterpret_cast<std::uintptr_t>(library.dli_fbase))) {
    state_ = State::kAttached;
  }
}

}  // namespace utilyze::capture
