add_library(utilyze_html STATIC html.cpp)
target_link_libraries(utilyze_html PUBLIC utilyze_render)
