add_library(utilyze_analysis STATIC
  analyzer.cpp
  assessment.cpp
  box_solver.cpp
  cell_equations.cpp
  clock_summary.cpp
  counter_values.cpp
  demangle.cpp
  device_analysis.cpp
  device_counters.cpp
  durations.cpp
  estimator.cpp
  findings.cpp
  geometry.cpp
  headroom.cpp
  job_queue.cpp
  kernel_findings.cpp
  kernel_table.cpp
  memory_replay.cpp
  normal_equations.cpp
  page_model.cpp
  priors.cpp
  range_table.cpp
  range_tracker.cpp
  sample_equations.cpp
  sample_mixer.cpp
  selection.cpp
  short_name.cpp
  straggler.cpp
  time_ledger.cpp
  timeline.cpp
  trace_feed.cpp
  trimming.cpp
  units.cpp
  work_selector.cpp)
target_link_libraries(utilyze_analysis PUBLIC utilyze_trace utilyze_absl
                                       PRIVATE Eigen3::Eigen Threads::Threads fmt::fmt-header-only utilyze_iberty)
