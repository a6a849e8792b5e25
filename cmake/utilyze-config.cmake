# For find_package(utilyze). The targets need no other package.
include("${CMAKE_CURRENT_LIST_DIR}/utilyze-targets.cmake")
