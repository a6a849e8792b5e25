add_library(utilyze_profile STATIC
  breakdown.cpp
  contexts.cpp
  counter_sums.cpp
  counters.cpp
  course.cpp
  device.cpp
  dimensions.cpp
  histogram.cpp
  profile.cpp
  ranks.cpp
  ratings.cpp
  source_line.cpp
  stalls.cpp
  steps.cpp
  unified_memory.cpp)
target_link_libraries(utilyze_profile PUBLIC utilyze_trace utilyze_absl)
