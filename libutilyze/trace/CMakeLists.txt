add_library(utilyze_trace STATIC
  $<TARGET_OBJECTS:utilyze_base>
  build_id.cpp
  chunk.cpp
  cupti_decoding.cpp
  communication.cpp
  expansion.cpp
  growing_file.cpp
  operators.cpp
  reader.cpp
  shape_table.cpp
  writer.cpp)
target_compile_features(utilyze_trace PUBLIC cxx_std_20)
target_include_directories(utilyze_trace PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/libutilyze>")
target_link_libraries(utilyze_trace PUBLIC "$<BUILD_INTERFACE:Threads::Threads>"
                                    PRIVATE "$<BUILD_INTERFACE:utilyze_zstd;utilyze_xxhash>")
