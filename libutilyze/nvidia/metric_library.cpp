#include "nvidia/metric_library.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <vector>

#include "nvidia/library_search.h"

namespace utilyze::nvidia {
namespace {

constexpr const char* kFileName = "libnvperf_host.so";

/// The part of a library's variables that its file does not hold.
std::span<std::byte> zero_initialised_data(void* library) {
  struct Search {
    link_map* map = nullptr;
    std::span<std::byte> found;
  } search;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&search.map)) != 0) {
    return {};
  }
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        auto& state = *static_cast<Search*>(data);
        if (info->dlpi_addr != state.map->l_addr) {
          return 0;
        }
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD && segment.p_memsz > segment.p_filesz) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
            auto* start = reinterpret_cast<std::byte*>(info->dlpi_addr + segment.p_vaddr);
            state.found = std::span(start, segment.p_memsz).subspan(segment.p_filesz);
          }
        }
        return 1;
      },
      &search);
  return search.found;
}

}  // namespace

std::size_t release_zero_pages(std::span<std::byte> memory) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* aligned = memory.data();
  std::size_t size = memory.size();
  if (std::align(page, page, aligned, size) == nullptr) {
    return 0;
  }
  std::vector<unsigned char> resident(size / page);
  if (mincore(aligned, resident.size() * page, resident.data()) != 0) {
    return 0;
  }
  // Otherwise the kernel may fill the holes again, to make huge pages.
  madvise(aligned, resident.size() * page, MADV_NOHUGEPAGE);

  auto* const pages = static_cast<std::byte*>(aligned);
  const std::vector<std::byte> zeros(page);
  const auto is_zero = [&](std::size_t index) {
    return index < resident.size() && (resident[index] & 1U) != 0 &&
           std::memcmp(pages + index * page, zeros.data(), page) == 0;
  };
  std::size_t released = 0;
  for (std::size_t end = 0; end < resident.size(); ++end) {
    const std::size_t first = end;
    while (is_zero(end)) {
      ++end;
    }
    const std::size_t bytes = (end - first) * page;
    if (bytes > 0 && madvise(pages + first * page, bytes, MADV_DONTNEED) == 0) {
      released += bytes;
    }
  }
  return released;
}

void load_metric_library(const Api& api) {
  if (!loaded_library(kFileName).empty()) {
    return;
  }
  if (void* library = dlopen((folder_of(api.cupti_path) + kFileName).c_str(), RTLD_LAZY)) {
    release_zero_pages(zero_initialised_data(library));
  }
}

}  // namespace utilyze::nvidia
