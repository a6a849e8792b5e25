# What `utilyze top`, `serve` and `doctor` ask of NVIDIA's libraries from outside a job. It is a
# target of its own so that none of it ends up in the injected library.
add_library(utilyze_nvml STATIC
  "${CMAKE_CURRENT_LIST_DIR}/nvml_api.cpp"
  "${CMAKE_CURRENT_LIST_DIR}/nvml_gpu.cpp"
  "${CMAKE_CURRENT_LIST_DIR}/nvml_rates.cpp"
  "${CMAKE_CURRENT_LIST_DIR}/own_cuda.cpp")
target_include_directories(utilyze_nvml SYSTEM PUBLIC "${UTILYZE_NVML_INCLUDE_DIR}")
target_link_libraries(utilyze_nvml PUBLIC utilyze_nvidia)
