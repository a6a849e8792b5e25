find_path(UTILYZE_NVML_INCLUDE_DIR nvml.h
          HINTS ${utilyze_cuda_roots} "${PROJECT_SOURCE_DIR}/.deps/nvml"
          PATH_SUFFIXES ${utilyze_cuda_includes})
if(NOT UTILYZE_NVML_INCLUDE_DIR)
  message(WARNING "No nvml.h: the utilyze command is not built. Run scripts/setup, or pass "
                  "-DUTILYZE_NVML_INCLUDE_DIR=<its folder>.")
  return()
endif()
include("${PROJECT_SOURCE_DIR}/libutilyze/nvidia/nvml.cmake")

# Archives, because a cluster node may lack both libraries.
utilyze_import_library(utilyze_tinfo term.h libtinfo.a tinfo)
utilyze_import_library(utilyze_ncurses curses.h libncursesw.a ncursesw)
target_link_libraries(utilyze_ncurses INTERFACE utilyze_tinfo)
utilyze_import_library(utilyze_event event2/http.h libevent.a event)

add_library(utilyze_live STATIC
  charts.cpp
  checks.cpp
  csv_output.cpp
  doctor.cpp
  gpu_watch.cpp
  http_server.cpp
  json_output.cpp
  layout.cpp
  lines.cpp
  monitor.cpp
  notes.cpp
  pm_source.cpp
  polite_sampler.cpp
  proc.cpp
  process_table.cpp
  prometheus.cpp
  run.cpp
  run_output.cpp
  screen.cpp
  serve.cpp
  sharing.cpp
  signals.cpp
  snapshot.cpp
  top.cpp
  trace_source.cpp
  trace_tail.cpp)
target_link_libraries(utilyze_live PUBLIC utilyze_render
  PRIVATE utilyze_capture utilyze_nvml utilyze_ncurses utilyze_event utilyze_zlib
          nlohmann_json::nlohmann_json)
set_source_files_properties(run_output.cpp PROPERTIES COMPILE_DEFINITIONS
                            UTILYZE_MULTIARCH="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")

# The target `utilyze` is the injected library.
add_executable(utilyze-cli main.cpp)
set_target_properties(utilyze-cli PROPERTIES OUTPUT_NAME utilyze)
target_compile_definitions(utilyze-cli PRIVATE UTILYZE_VERSION="${PROJECT_VERSION}")
target_link_libraries(utilyze-cli PRIVATE utilyze_live CLI11::CLI11)
add_dependencies(utilyze-cli utilyze)
# These run once, or once a second, and optimising their libraries' templates triples the build time.
set_source_files_properties(json_output.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)
