add_library(utilyze_inspect STATIC
  python_layout.cpp python_lines.cpp python_objects.cpp python_reader.cpp
  python_search.cpp safe_memory.cpp)
target_link_libraries(utilyze_inspect PUBLIC utilyze_trace ${CMAKE_DL_LIBS})
