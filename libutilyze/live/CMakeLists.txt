add_library(utilyze_live STATIC
  followed_trace.cpp
  gpu_watch.cpp
  monitor.cpp
  pm_source.cpp
  proc.cpp
  process_table.cpp
  recent_work.cpp
  snapshot.cpp
  trace_finder.cpp
  trace_follower.cpp
  trace_messages.cpp
  trace_source.cpp
  trace_tail.cpp
  yielding_sampler.cpp)
target_link_libraries(utilyze_live PUBLIC utilyze_analysis utilyze_import utilyze_nvidia utilyze_settings
                                   PRIVATE fmt::fmt-header-only)
