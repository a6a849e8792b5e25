add_library(utilyze_nvidia STATIC
  activity.cpp
  activity_records.cpp
  api.cpp
  callbacks.cpp
  clock_reader.cpp
  device.cpp
  diagnosis.cpp
  library_search.cpp
  metric_choice.cpp
  metric_library.cpp
  metric_set.cpp
  pm_sampler.cpp
  range_profiler.cpp)
target_link_libraries(utilyze_nvidia PUBLIC utilyze_trace utilyze_cuda_headers ${CMAKE_DL_LIBS})
