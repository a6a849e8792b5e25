add_library(utilyze_render STATIC
  arguments.cpp
  caveats.cpp
  csv_report.cpp
  diagnosis_json.cpp
  document.cpp
  escapes.cpp
  follow.cpp
  gate_document.cpp
  gate_json.cpp
  json_report.cpp
  junit.cpp
  memory_document.cpp
  memory_json.cpp
  output.cpp
  progress.cpp
  table.cpp
  text_report.cpp
  text_summary.cpp
  text_tables.cpp
  view.cpp)
target_include_directories(utilyze_render PUBLIC "${PROJECT_SOURCE_DIR}/tools")
target_link_libraries(utilyze_render PUBLIC utilyze_analysis utilyze_gate utilyze_import
                                     PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_subdirectory(export)
add_subdirectory(html)

add_executable(utilyze-report commands.cpp gate_commands.cpp main.cpp reading.cpp sides.cpp)
target_compile_definitions(utilyze-report PRIVATE UTILYZE_VERSION="${PROJECT_VERSION}")
target_link_libraries(utilyze-report PRIVATE utilyze_export utilyze_html utilyze_render CLI11::CLI11)
