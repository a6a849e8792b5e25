# Third-party code, all of it from packages: scripts/setup installs it. Libraries that a cluster
# node may lack are linked statically or used as headers, so the binaries can be copied there.
find_package(Threads REQUIRED)

if(UTILYZE_GLIBC)
  add_library(utilyze_backports STATIC "${CMAKE_CURRENT_LIST_DIR}/glibc_backports.c")
  # Takes the archive's one member even if what needs it comes later on the line.
  target_link_options(utilyze_backports INTERFACE LINKER:--undefined=gettid)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-include${CMAKE_CURRENT_LIST_DIR}/glibc_backports.h>")
endif()

# Capture needs only the CUDA headers: CUPTI and the driver are loaded at run time.
set(utilyze_cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda
                       "${PROJECT_SOURCE_DIR}/.deps/cuda")
set(utilyze_cuda_targets targets/${CMAKE_SYSTEM_PROCESSOR}-linux targets/sbsa-linux extras/CUPTI .
                         targets/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux)
list(TRANSFORM utilyze_cuda_targets APPEND /include OUTPUT_VARIABLE utilyze_cuda_includes)
if(UTILYZE_CAPTURE)
  find_path(UTILYZE_CUPTI_INCLUDE_DIR cupti_range_profiler.h HINTS ${utilyze_cuda_roots}
            PATH_SUFFIXES ${utilyze_cuda_includes})
  find_path(UTILYZE_CUDA_INCLUDE_DIR cuda.h
            HINTS "${UTILYZE_CUPTI_INCLUDE_DIR}" "${UTILYZE_CUPTI_INCLUDE_DIR}/../../.."
                  ${utilyze_cuda_roots}
            PATH_SUFFIXES ${utilyze_cuda_includes})
  if(UTILYZE_CUPTI_INCLUDE_DIR AND UTILYZE_CUDA_INCLUDE_DIR)
    add_library(utilyze_cuda_headers INTERFACE IMPORTED)
    target_include_directories(utilyze_cuda_headers INTERFACE "${UTILYZE_CUPTI_INCLUDE_DIR}"
                                                              "${UTILYZE_CUDA_INCLUDE_DIR}")
  else()
    message(WARNING "No CUPTI headers of CUDA 12.6 update 2 or later: building the reading tools "
                    "only. Run scripts/setup, or pass -DCUDAToolkit_ROOT=<toolkit>.")
    set(UTILYZE_CAPTURE OFF)
  endif()
endif()
if(UTILYZE_CAPTURE AND UTILYZE_TOOLS)
  find_path(UTILYZE_NVML_INCLUDE_DIR nvml.h
            HINTS ${utilyze_cuda_roots} "${PROJECT_SOURCE_DIR}/.deps/nvml"
            PATH_SUFFIXES ${utilyze_cuda_includes})
  if(NOT UTILYZE_NVML_INCLUDE_DIR)
    message(WARNING "No nvml.h: only the commands that read traces are built. Run scripts/setup, "
                    "or pass -DUTILYZE_NVML_INCLUDE_DIR=<its folder>.")
  endif()
endif()

# After CUDA's headers, which may well be conda's.
include(IgnoreConda)

# Stops with advice unless `found` is true.
function(utilyze_require what found)
  if(NOT found)
    message(FATAL_ERROR
      "${what} was not found. Building needs the development files of xxHash and zstd, and for the "
      "commands those of abseil, CLI11, Eigen, elfutils, fmt, libcsv, libevent, libiberty, "
      "ncurses, nlohmann/json, protozero, SQLite, utf8proc and zlib.\n"
      "On Debian and Ubuntu, scripts/setup installs them. Elsewhere, install them with the system's "
      "package manager, or name their folders in CMAKE_PREFIX_PATH. A release's wheel or tarball "
      "needs none of them: see docs/install.md.")
  endif()
endfunction()

function(utilyze_import_library target header)
  find_path(${target}_INCLUDE_DIR ${header})
  utilyze_require(${header} "${${target}_INCLUDE_DIR}")
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE "${${target}_INCLUDE_DIR}")
  if(ARGN)
    find_library(${target}_LIBRARY NAMES ${ARGN})
    utilyze_require("The library for ${header}" "${${target}_LIBRARY}")
    target_link_libraries(${target} INTERFACE "${${target}_LIBRARY}" ${CMAKE_DL_LIBS}
                                              $<TARGET_NAME_IF_EXISTS:utilyze_backports>)
  endif()
endfunction()

utilyze_import_library(utilyze_zstd zstd.h libzstd.a zstd)
utilyze_import_library(utilyze_xxhash xxhash.h)

if(UTILYZE_TOOLS OR UTILYZE_FUZZ)
  foreach(package CLI11 Eigen3 fmt nlohmann_json)
    find_package(${package} QUIET NO_MODULE)
    utilyze_require(${package} "${${package}_FOUND}")
  endforeach()
  find_path(UTILYZE_PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp)
  utilyze_require(protozero "${UTILYZE_PROTOZERO_INCLUDE_DIR}")
  utilyze_import_library(utilyze_csv csv.h libcsv.a csv)
  utilyze_import_library(utilyze_iberty libiberty/demangle.h libiberty.a)
  utilyze_import_library(utilyze_sqlite sqlite3.h libsqlite3.a sqlite3)
  target_link_libraries(utilyze_sqlite INTERFACE Threads::Threads m)
  utilyze_import_library(utilyze_utf8proc utf8proc.h libutf8proc.a utf8proc)
  utilyze_import_library(utilyze_zlib zlib.h libz.a z)
  utilyze_import_library(utilyze_elf gelf.h libelf.a elf)
  target_link_libraries(utilyze_elf INTERFACE utilyze_zlib utilyze_zstd)
  utilyze_import_library(utilyze_dw elfutils/libdw.h libdw.a dw)
  target_link_libraries(utilyze_dw INTERFACE utilyze_elf)
  # Debian's CMake package for abseil names only the shared libraries. These archives are what the
  # hash containers and base64 need, in link order; which of them exist depends on the release.
  utilyze_import_library(utilyze_absl absl/container/flat_hash_map.h)
  foreach(part raw_hash_set hash city low_level_hash strings strings_internal int128
               throw_delegate raw_logging_internal)
    find_library(utilyze_absl_${part} NAMES libabsl_${part}.a absl_${part})
    if(utilyze_absl_${part})
      target_link_libraries(utilyze_absl INTERFACE "${utilyze_absl_${part}}")
    endif()
  endforeach()
endif()
