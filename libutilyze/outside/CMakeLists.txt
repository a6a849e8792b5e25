add_library(utilyze_outside STATIC
  gpu_source.cpp
  idle_reasons.cpp
  permissions.cpp
  process_watch.cpp
  recording.cpp
  targets.cpp)
target_link_libraries(utilyze_outside PUBLIC utilyze_capture utilyze_findings utilyze_live
                                      PRIVATE fmt::fmt-header-only)
