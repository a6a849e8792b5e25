// Calls a profiler plugin as NCCL does: it finds it through its variable, and reports each
// collective just after the launch.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <string>

#include "capture/nccl/plugin.h"
#include "fakes/fake_gpu.h"

namespace fake {

class Communicator {
 public:
  using Event = utilyze::capture::NcclEvent;
  static constexpr const char* kKernel = "_Z24ncclDevKernel_Collectivev";

  Communicator(int version, std::uint64_t hash, int size, int rank) {
    const char* path = std::getenv("NCCL_PROFILER_PLUGIN");
    void* library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      violation("NCCL finds no plugin");
    }
    const auto take = [this](const auto* plugin) {
      start_event_ = plugin->start_event;
      return plugin;
    };
    if (version == 4) {
      take(static_cast<utilyze::capture::NcclProfiler4*>(dlsym(library, "ncclProfiler_v4")))
          ->init(&group_, &mask_, nullptr, hash, 1, size, rank, nullptr);
      padding_ = 0xabcd00;  // Its kind is one byte, and nothing clears those behind it.
    } else {
      take(static_cast<utilyze::capture::NcclProfiler5*>(dlsym(library, "ncclProfiler_v5")))
          ->init(&group_, hash, &mask_, nullptr, 1, size, rank, nullptr);
    }
  }

  // NOLINTBEGIN(cppcoreguidelines-pro-type-union-access): NCCL's interface is a union.
  void report(const char* function, std::size_t count, const char* type = "ncclFloat32") {
    Event event{};
    event.collective = {numbers_[function]++, function, nullptr, nullptr, count, 0, type};
    tell(Event::kCollective, event);
  }
  void report_message(const char* function, std::size_t count, int peer) {
    Event event{};
    event.message = {function, nullptr, "ncclInt8", count, peer};
    tell(Event::kMessage, event);
  }
  void report_captured(const char* function, std::size_t count) {
    Event event{};
    event.call = {function, count, "ncclBfloat16", 0, nullptr, true};
    tell(Event::kCollectiveCall, event);
  }
  // NOLINTEND(cppcoreguidelines-pro-type-union-access)

  void call(CUcontext context, const char* function, std::size_t count) {
    launch(context, {.name = kKernel});
    report(function, count);
  }

 private:
  void tell(int kind, Event event) {
    event.kind = static_cast<std::uint64_t>(kind) | padding_;
    if (void* handle = nullptr; (mask_ & kind) != 0) {
      start_event_(group_, &handle, &event);
    }
  }

  int (*start_event_)(void*, void**, const Event*) = nullptr;
  void* group_ = nullptr;
  int mask_ = 0;
  std::uint64_t padding_ = 0;
  std::map<std::string, std::uint64_t> numbers_;
};

}  // namespace fake
