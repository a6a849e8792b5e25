# These objects go into the archive of `trace`, so that a consumer of the reader links one library.
add_library(utilyze_base OBJECT
  channel.cpp
  decimal.cpp
  file.cpp
  job_queue.cpp
  log.cpp
  output.cpp
  output_place.cpp
  private_descriptor.cpp
  text.cpp
  wildcard.cpp
  worker.cpp)
target_include_directories(utilyze_base PRIVATE "${PROJECT_SOURCE_DIR}/include" ..)
