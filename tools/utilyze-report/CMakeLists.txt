add_library(utilyze_render STATIC
  caveats.cpp
  document.cpp
  follow.cpp
  json_report.cpp
  memory_document.cpp
  memory_json.cpp
  output.cpp
  table.cpp
  text_report.cpp
  units.cpp)
target_include_directories(utilyze_render PUBLIC "${PROJECT_SOURCE_DIR}/tools")
target_link_libraries(utilyze_render PUBLIC utilyze_analysis utilyze_import
                                     PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_subdirectory(export)
add_subdirectory(html)

add_executable(utilyze-report commands.cpp main.cpp)
target_compile_definitions(utilyze-report PRIVATE UTILYZE_VERSION="${PROJECT_VERSION}")
target_link_libraries(utilyze-report PRIVATE utilyze_export utilyze_html utilyze_render CLI11::CLI11)
