add_library(utilyze_nvidia STATIC
  activity.cpp
  activity_records.cpp
  api.cpp
  callbacks.cpp
  device.cpp
  diagnosis.cpp
  library_search.cpp
  memory_calls.cpp
  nvtx_payloads.cpp
  python_packages.cpp
  counters/metric_choice.cpp
  counters/metric_set.cpp
  nvml/clock_reader.cpp
  counters/pc_sampler.cpp
  counters/pm_sampler.cpp
  counters/range_profiler.cpp
  record_checks.cpp
  counters/sample_clock.cpp
  trace_clock.cpp)
target_link_libraries(utilyze_nvidia PUBLIC utilyze_trace utilyze_cuda_headers ${CMAKE_DL_LIBS})

# Without NVML's header there are no live commands, and the library takes no GPM figures.
if(UTILYZE_NVML_INCLUDE_DIR)
  target_sources(utilyze_nvidia PRIVATE nvml/api.cpp nvml/gpu.cpp nvml/rates.cpp counters/own_cuda.cpp)
  set_source_files_properties(nvml/clock_reader.cpp PROPERTIES COMPILE_DEFINITIONS UTILYZE_HAVE_GPM)
  target_include_directories(utilyze_nvidia SYSTEM PUBLIC "${UTILYZE_NVML_INCLUDE_DIR}")
endif()
