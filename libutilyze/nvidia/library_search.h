// Decides which CUPTI to load. The first copy loaded serves its soname for the whole process, so
// the copy that the application has, or is likely to load later, must win.
#pragma once

#include <utilyze/status.h>

#include <string>
#include <string_view>
#include <vector>

namespace utilyze::nvidia {

struct LoadedCupti {
  void* handle = nullptr;
  std::string path;
};

/// In order: a copy already loaded; `chosen_path`; the copy in the Python interpreter's
/// environment; the copy installed with the application's CUDA libraries; the loader's path; the
/// usual toolkit folders.
Result<LoadedCupti> load_cupti(const std::string& chosen_path, int newest_major);

/// Loads NVIDIA's metric library from CUPTI's folder, unless a copy is loaded. CUPTI asks for it by
/// a name without a version, and could be given one of another release.
void load_metric_library(const std::string& cupti_path);

std::vector<std::string> loaded_libraries();

/// The path of the first loaded library whose file name begins with `prefix`, or an empty string.
std::string loaded_library(std::string_view prefix);

/// That library's handle, which keeps it loaded for good, or null.
void* open_loaded_library(std::string_view prefix);

}  // namespace utilyze::nvidia
