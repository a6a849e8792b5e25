add_library(utilyze_import STATIC
  chrome_json.cpp
  database.cpp
  decimal.cpp
  importer.cpp
  input.cpp
  input_stream.cpp
  nsys_machine.cpp
  nsys_nvtx.cpp
  nsys_reader.cpp
  nsys_unified_memory.cpp
  nsys_work.cpp
  pytorch_events.cpp
  pytorch_reader.cpp
  text_reader.cpp
  text_writer.cpp)
target_link_libraries(utilyze_import
  PUBLIC utilyze_trace
  PRIVATE nlohmann_json::nlohmann_json utilyze_sqlite utilyze_zlib)
