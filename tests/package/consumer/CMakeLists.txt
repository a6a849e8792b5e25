# Another project, which uses an installed utilyze or, given GIT_URL and GIT_TAG, builds its own.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(utilyze GIT_REPOSITORY "${GIT_URL}" GIT_TAG "${GIT_TAG}")
  FetchContent_MakeAvailable(utilyze)
else()
  find_package(utilyze 0.1 REQUIRED)
endif()

add_executable(application application.c)
target_link_libraries(application PRIVATE utilyze::api)

add_executable(count_kernels count_kernels.cpp)
target_link_libraries(count_kernels PRIVATE utilyze::reader)

if(TARGET utilyze::cli AND TARGET utilyze::injection)
  file(GENERATE OUTPUT paths.env CONTENT "\
library='$<TARGET_FILE:utilyze::injection>'
report='$<TARGET_FILE:utilyze::report>'
utilyze='$<TARGET_FILE:utilyze::cli>'
")
endif()
