#include "nvidia/library_search.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "nvidia/python_packages.h"

namespace utilyze::nvidia {
namespace {

constexpr int kOldestMajor = 12;

std::string soname(int major) { return "libcupti.so." + std::to_string(major); }

/// The application's CUDA libraries of one major release.
std::vector<std::string> loaded_cuda_libraries(int major) {
  std::vector<std::string> paths;
  for (const char* library : {"libcudart.so.", "libnvrtc.so.", "libcublas.so."}) {
    if (std::string path = loaded_library(library + std::to_string(major)); !path.empty()) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// The copies that PyTorch or JAX would load from these folders of Python's packages.
void add_packaged(const std::vector<std::string>& folders, const std::vector<int>& majors,
                  std::vector<std::string>& paths) {
  for (const std::string& folder : folders) {
    for (const int major : majors) {
      paths.push_back(folder + "nvidia/cu" + std::to_string(major) + "/lib/" + soname(major));
      paths.push_back(folder + "nvidia/cuda_cupti/lib/" + soname(major));
      paths.push_back(folder + "torch/lib/" + soname(major));
      if (access((folder + "../../../conda-meta").c_str(), F_OK) == 0) {
        paths.push_back(folder + "../../" + soname(major));
      }
    }
  }
}

std::vector<std::string> candidates(int newest_major) {
  std::vector<int> majors;
  for (int major = newest_major; major >= kOldestMajor; --major) {
    majors.push_back(major);
  }
  const auto unused = std::ranges::stable_partition(
      majors, [](int major) { return !loaded_cuda_libraries(major).empty(); });
  const std::vector<std::string> of_interpreter = interpreter_package_folders();
  std::vector<std::string> paths;
  // A later import may need functions that the toolkit's copy of the same name lacks.
  add_packaged(of_interpreter, {majors.begin(), unused.begin()}, paths);
  for (const int major : majors) {
    for (const std::string& sibling : loaded_cuda_libraries(major)) {
      // Conda and CUDA 13 wheels; CUDA 12 wheels; NVIDIA's installer.
      for (const char* step : {"", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/",
                               "../../../extras/CUPTI/lib64/"}) {
        paths.push_back(folder_of(sibling) + step + soname(major));
      }
    }
  }
  add_packaged(of_interpreter, majors, paths);
  // We may have been installed as a wheel ourselves.
  add_packaged(loaded_package_folders(), majors, paths);
  for (int major = newest_major; major >= kOldestMajor; --major) {
    paths.push_back(soname(major));
    for (const char* root :
         {std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), std::getenv("CONDA_PREFIX")}) {
      for (const char* step : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) {
        if (root != nullptr && *root != '\0') {
          paths.push_back(root + (step + soname(major)));
        }
      }
    }
    paths.push_back("/usr/local/cuda/lib64/" + soname(major));
    paths.push_back("/usr/local/cuda/extras/CUPTI/lib64/" + soname(major));
  }
  return paths;
}

Result<LoadedCupti> open(const std::string& path, int flags) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | flags);
  if (handle == nullptr) {
    const char* reason = dlerror();
    return Status::error(reason != nullptr ? reason : "cannot load " + path);
  }
  link_map* map = nullptr;
  return LoadedCupti{
      handle, dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : path};
}

}  // namespace

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        static_cast<std::vector<std::string>*>(data)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::string loaded_library(std::string_view prefix) {
  for (const std::string& path : loaded_libraries()) {
    if (std::string_view(path).substr(path.rfind('/') + 1).starts_with(prefix)) {
      return path;
    }
  }
  return "";
}

void* open_loaded_library(std::string_view prefix) {
  const std::string path = loaded_library(prefix);
  return path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

void load_metric_library(const std::string& cupti_path) {
  constexpr const char* kFileName = "libnvperf_host.so";
  if (loaded_library(kFileName).empty()) {
    static_cast<void>(dlopen((folder_of(cupti_path) + kFileName).c_str(), RTLD_LAZY));
  }
}

Result<LoadedCupti> load_cupti(const std::string& chosen_path, int newest_major) {
  // Wheels that bundle CUPTI rename it to libcupti-<hash>.so.
  for (const char* prefix : {"libcupti.so", "libcupti-"}) {
    if (const std::string loaded = loaded_library(prefix); !loaded.empty()) {
      return open(loaded, RTLD_NOLOAD);
    }
  }
  if (!chosen_path.empty()) {
    return open(chosen_path, 0);
  }
  for (const std::string& path : candidates(newest_major)) {
    if (Result<LoadedCupti> cupti = open(path, 0); cupti.ok()) {
      return cupti;
    }
  }
  return Status::error(newest_major < kOldestMajor ? "the driver is older than CUDA 12"
                                                   : "no " + soname(newest_major) + " was found");
}

}  // namespace utilyze::nvidia
