add_library(utilyze_capture STATIC
  activity_collector.cpp
  buffer_pool.cpp
  call_log.cpp
  clock_collector.cpp
  disk_writer.cpp
  exact_collector.cpp
  exit_order.cpp
  launch_pacer.cpp
  launch_selector.cpp
  log.cpp
  measured_device.cpp
  measurement_join.cpp
  output_file.cpp
  pattern_cost.cpp
  process_info.cpp
  range_pairs.cpp
  recorder.cpp
  sample_clock.cpp
  sample_collector.cpp
  session.cpp
  settings.cpp
  window.cpp
  worker.cpp)
target_link_libraries(utilyze_capture PUBLIC utilyze_nvidia Threads::Threads)

# The guest exports its entry points alone and needs only glibc. It stays loaded after a dlclose,
# because its threads and exit handler do.
add_library(utilyze MODULE entry_points.cpp)
target_link_libraries(utilyze PRIVATE utilyze_capture)
target_link_options(utilyze PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                                    "LINKER:-z,nodelete" "LINKER:--gc-sections")
set_target_properties(utilyze PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(NOT UTILYZE_SANITIZE)
  target_link_options(utilyze PRIVATE -static-libstdc++ -static-libgcc "LINKER:-z,defs")
endif()
