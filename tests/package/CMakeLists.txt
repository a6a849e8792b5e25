# Never built here: it tells clang-tidy how the consumer's code is compiled.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL consumer/count_kernels.cpp)
target_link_libraries(consumer_sources PRIVATE utilyze::reader)

if(NOT TARGET utilyze_live OR NOT UTILYZE_INSTALL OR UTILYZE_SANITIZE)
  return()
endif()

add_library(pretend_cuda MODULE pretend_cuda.cpp)
target_link_libraries(pretend_cuda PRIVATE fake_gpu ${CMAKE_DL_LIBS})
target_compile_definitions(pretend_cuda PRIVATE FAKE_DRIVER="$<TARGET_FILE:fake_driver>"
                                                FAKE_CUPTI="$<TARGET_FILE:fake_cupti>")
add_dependencies(pretend_cuda fake_driver fake_cupti)

# All that the scripts here need to know about this build.
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/package_test.env" CONTENT "\
source_dir='${PROJECT_SOURCE_DIR}'
version='${PROJECT_VERSION}'
glibc='${UTILYZE_GLIBC}'
pretend_cuda='$<TARGET_FILE:pretend_cuda>'
fake_driver='$<TARGET_FILE:fake_driver>'
fake_cupti='$<TARGET_FILE:fake_cupti>'
export CC='${CMAKE_C_COMPILER}' CXX='${CMAKE_CXX_COMPILER}'
export CMAKE_GENERATOR='${CMAKE_GENERATOR}'
PATH=$(dirname '${CMAKE_COMMAND}'):$PATH
")

foreach(test installed packages man_pages glibc libraries)
  add_test(NAME Package.${test}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.sh" "${PROJECT_BINARY_DIR}")
  set_tests_properties(Package.${test} PROPERTIES LABELS package TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()
# Both write the build folder's install manifest.
set_tests_properties(Package.installed Package.packages PROPERTIES RESOURCE_LOCK install)
