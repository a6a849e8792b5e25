add_library(utilyze_inspect STATIC
  batched_memory.cpp python_layout.cpp python_lines.cpp python_objects.cpp python_reader.cpp
  python_search.cpp python_threads.cpp safe_memory.cpp)
target_link_libraries(utilyze_inspect PUBLIC utilyze_trace ${CMAKE_DL_LIBS})
