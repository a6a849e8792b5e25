add_library(utilyze_report STATIC
  counters.cpp
  course.cpp
  demangle.cpp
  distinct_names.cpp
  kernel_kind.cpp
  lines.cpp
  roofline.cpp
  selection.cpp
  short_name.cpp
  stalls.cpp
  units.cpp
  vendor.cpp)
target_link_libraries(utilyze_report PUBLIC utilyze_trace
                                     PRIVATE fmt::fmt-header-only utilyze_iberty)
