add_library(utilyze_import STATIC
  input.cpp
  input_stream.cpp
  text_reader.cpp
  text_writer.cpp)
target_link_libraries(utilyze_import PUBLIC utilyze_trace
                                     PRIVATE nlohmann_json::nlohmann_json utilyze_zlib)
