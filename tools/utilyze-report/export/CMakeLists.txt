find_path(UTILYZE_PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)

add_library(utilyze_export STATIC
  export.cpp
  perfetto_export.cpp
  perfetto_stream.cpp
  sqlite_export.cpp
  sqlite_file.cpp)
target_include_directories(utilyze_export SYSTEM PRIVATE "${UTILYZE_PROTOZERO_INCLUDE_DIR}")
target_link_libraries(utilyze_export PUBLIC utilyze_render PRIVATE utilyze_overview utilyze_sqlite)
