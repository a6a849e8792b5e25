add_library(utilyze_report STATIC
  code_owner.cpp
  conclusions.cpp
  demangle.cpp
  distinct_names.cpp
  inside.cpp
  kernel_kind.cpp
  kernel_origin.cpp
  lines.cpp
  model_rows.cpp
  operator_work.cpp
  rank_words.cpp
  report.cpp
  roofline.cpp
  selection.cpp
  short_name.cpp
  source_text.cpp
  units.cpp)
target_link_libraries(utilyze_report PUBLIC utilyze_profile
                                     PRIVATE fmt::fmt-header-only utilyze_iberty)
