add_library(utilyze_gate STATIC
  baseline.cpp
  budget.cpp
  comparison.cpp
  explanation.cpp
  gate.cpp
  json_text.cpp
  like_with_like.cpp
  model_parts.cpp
  other_totals.cpp
  quantities.cpp
  renaming.cpp
  run.cpp
  saved_runs.cpp
  scaling.cpp
  stable_name.cpp
  startup.cpp
  verdict.cpp
  whole_time.cpp)
target_link_libraries(utilyze_gate PUBLIC utilyze_report
                                   PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)
utilyze_optimise_lightly(utilyze_gate .)
