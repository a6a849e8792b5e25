# The stand-ins carry the real libraries' names, so each gets a folder that no search path includes.
add_library(fake_gpu SHARED fake_gpu.cpp)
target_include_directories(fake_gpu PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fake_gpu PUBLIC utilyze_cuda_headers Threads::Threads)

add_library(fake_tracing OBJECT fake_tracing.cpp)
target_link_libraries(fake_tracing PUBLIC fake_gpu)

add_library(fake_stalls OBJECT fake_stalls.cpp)
target_link_libraries(fake_stalls PUBLIC fake_gpu)

function(utilyze_add_stand_in target name major)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE fake_gpu)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major}
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${target}/lib")
endfunction()

utilyze_add_stand_in(fake_driver cuda 1 fake_driver.cpp)
utilyze_add_stand_in(fake_clocks nvidia-ml 1 fake_clocks.cpp)
utilyze_add_stand_in(fake_cupti cupti 13 $<TARGET_OBJECTS:fake_tracing> $<TARGET_OBJECTS:fake_stalls> fake_counters.cpp)
# As before 12.6: neither PM Sampling nor the Range Profiler.
utilyze_add_stand_in(fake_old_cupti cupti 12 $<TARGET_OBJECTS:fake_tracing>)
utilyze_add_stand_in(fake_bindings bindings 1 fake_bindings.cpp)
utilyze_add_stand_in(fake_torch torch_cpu 1 fake_torch.cpp)
