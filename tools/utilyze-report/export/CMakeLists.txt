add_library(utilyze_export STATIC export.cpp)
target_link_libraries(utilyze_export PUBLIC utilyze_render)
