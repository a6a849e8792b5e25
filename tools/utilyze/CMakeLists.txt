# Archives, because a cluster node may lack both libraries.
utilyze_import_library(utilyze_tinfo term.h libtinfo.a tinfo)
utilyze_import_library(utilyze_ncurses curses.h libncursesw.a ncursesw)
target_link_libraries(utilyze_ncurses INTERFACE utilyze_tinfo)
utilyze_import_library(utilyze_event event2/http.h libevent.a event)

# The target `utilyze` is the injected library.
add_executable(utilyze-cli
  doctor/checks.cpp
  doctor/doctor.cpp
  live_options.cpp
  metrics/metrics.cpp
  record/asked_process.cpp
  record/record.cpp
  record/thread_report.cpp
  record/trace_paths.cpp
  run/run.cpp
  run/run_output.cpp
  serve/http_server.cpp
  serve/prometheus.cpp
  serve/serve.cpp
  signals.cpp
  top/charts.cpp
  top/json_output.cpp
  top/layout.cpp
  top/notes.cpp
  top/screen.cpp
  top/tables.cpp
  top/top.cpp
  trace_names.cpp)
set_target_properties(utilyze-cli PROPERTIES OUTPUT_NAME utilyze)
target_compile_definitions(utilyze-cli PRIVATE UTILYZE_VERSION="${PROJECT_VERSION}"
                           UTILYZE_MULTIARCH="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
target_link_libraries(utilyze-cli PRIVATE utilyze_tools_common utilyze_live utilyze_ncurses
                      utilyze_event utilyze_zlib CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(utilyze-cli utilyze)
# These run once, or once a second, and optimising their libraries' templates triples the build time.
set_source_files_properties(top/json_output.cpp live_options.cpp metrics/metrics.cpp PROPERTIES COMPILE_OPTIONS -O0)
