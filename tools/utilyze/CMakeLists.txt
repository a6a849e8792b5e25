# The target `utilyze` is the injected library.
add_executable(utilyze-cli
  main.cpp
  reading/commands.cpp
  reading/fold.cpp
  reading/follow.cpp
  reading/gate_commands.cpp
  reading/sides.cpp
  reading_options.cpp)
set_target_properties(utilyze-cli PROPERTIES OUTPUT_NAME utilyze)
target_compile_definitions(utilyze-cli PRIVATE UTILYZE_VERSION="${PROJECT_VERSION}")
target_link_libraries(utilyze-cli PRIVATE utilyze_tools_common utilyze_settings CLI11::CLI11)

if(TARGET utilyze_live)
  # Archives, because a cluster node may lack the libraries.
  utilyze_import_library(utilyze_tinfo term.h libtinfo.a tinfo)
  utilyze_import_library(utilyze_ncurses curses.h libncursesw.a ncursesw)
  target_link_libraries(utilyze_ncurses INTERFACE utilyze_tinfo)
  target_sources(utilyze-cli PRIVATE
    doctor/checks.cpp
    doctor/doctor.cpp
    live_options.cpp
    metrics/metrics.cpp
    record/asked_process.cpp
    record/from_outside.cpp
    record/record.cpp
    record/thread_report.cpp
    record/trace_paths.cpp
    run/run.cpp
    run/run_output.cpp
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
  target_compile_definitions(utilyze-cli PRIVATE UTILYZE_LIVE
                             UTILYZE_MULTIARCH="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
  target_link_libraries(utilyze-cli PRIVATE utilyze_outside utilyze_serve utilyze_ncurses
                        nlohmann_json::nlohmann_json)
  add_dependencies(utilyze-cli utilyze)
endif()
utilyze_optimise_lightly(utilyze-cli "^(main|live_options|reading|top/json_output|metrics/)")

# The second name is a symbolic link, except in a wheel.
if(SKBUILD)
  add_executable(utilyze-report other_name.c)
else()
  add_custom_command(TARGET utilyze-cli POST_BUILD COMMAND "${CMAKE_COMMAND}" -E create_symlink
                     utilyze "$<TARGET_FILE_DIR:utilyze-cli>/utilyze-report")
  add_custom_target(utilyze-report)
  add_executable(utilyze::report IMPORTED GLOBAL)
  set_target_properties(utilyze::report PROPERTIES
                        IMPORTED_LOCATION "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/utilyze-report")
  add_dependencies(utilyze::report utilyze-cli)
endif()
add_dependencies(utilyze-report utilyze-cli)
