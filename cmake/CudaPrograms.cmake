# Enables CUDA if there is an nvcc, and defines utilyze_add_cuda_program for the samples and the
# hardware tests. Sets UTILYZE_HAVE_NVCC.
find_program(UTILYZE_NVCC nvcc HINTS ${utilyze_cuda_roots} PATH_SUFFIXES bin)
if(UTILYZE_NVCC AND NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${UTILYZE_NVCC}")
endif()
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc: the CUDA samples are not built")
  return()
endif()

# The oldest generation with PM Sampling; the driver compiles its PTX for later ones.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75)
endif()
enable_language(CUDA)
set(UTILYZE_HAVE_NVCC ON)

function(utilyze_add_cuda_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/samples"
                                             "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -Xcompiler=-Wall,-Wextra)
  if(UTILYZE_WERROR)
    target_compile_options(${name} PRIVATE -Werror=all-warnings)
  endif()
endfunction()
