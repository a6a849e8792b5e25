set(overview "${PROJECT_SOURCE_DIR}/libutilyze/analysis/overview")
add_library(utilyze_overview STATIC
  ${overview}_ownership.cpp
  ${overview}_pass.cpp
  ${overview}_timeline.cpp)
target_link_libraries(utilyze_overview PUBLIC utilyze_analysis)

# The scripts become one module, in this order, and so share their top-level names.
set(scripts dom format tables chart timeline_tracks timeline ownership summary kernels details main)
list(TRANSFORM scripts REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/page/\\0.js")
set(style "${CMAKE_CURRENT_SOURCE_DIR}/page/style.css")
add_custom_command(OUTPUT assets.cpp
  COMMAND "${CMAKE_COMMAND}" "-DSCRIPT=${scripts}" "-DSTYLE=${style}" -DOUTPUT=assets.cpp
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${scripts} "${style}" VERBATIM)

add_library(utilyze_html STATIC
  "${CMAKE_CURRENT_BINARY_DIR}/assets.cpp"
  chart_data.cpp
  html.cpp
  markup.cpp
  report_data.cpp)
target_link_libraries(utilyze_html
  PUBLIC utilyze_render
  PRIVATE utilyze_overview utilyze_zlib nlohmann_json::nlohmann_json)
