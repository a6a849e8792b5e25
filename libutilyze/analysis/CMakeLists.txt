add_library(utilyze_analysis STATIC
  analyzer.cpp
  box_solver.cpp
  counter_values.cpp
  demangle.cpp
  device_analysis.cpp
  durations.cpp
  estimator.cpp
  geometry.cpp
  kernel_table.cpp
  memory_replay.cpp
  normal_equations.cpp
  page_model.cpp
  priors.cpp
  sample_mixer.cpp
  short_name.cpp
  timeline.cpp)
target_link_libraries(utilyze_analysis PUBLIC utilyze_trace utilyze_absl
                                       PRIVATE Eigen3::Eigen utilyze_iberty)
