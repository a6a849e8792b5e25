add_library(utilyze_summary STATIC
  cut.cpp
  encoding.cpp
  profile_sum.cpp
  run_profile.cpp
  version_1.cpp)
target_include_directories(utilyze_summary SYSTEM PRIVATE "${UTILYZE_PROTOZERO_INCLUDE_DIR}")
target_link_libraries(utilyze_summary PUBLIC utilyze_analysis utilyze_import
                                      PRIVATE fmt::fmt-header-only)
utilyze_optimise_lightly(utilyze_summary .)
