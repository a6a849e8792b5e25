# For find_package(utilyze). The targets need no other package.
include("${CMAKE_CURRENT_LIST_DIR}/utilyze-targets.cmake")

if(TARGET utilyze::cli AND NOT TARGET utilyze::report)
  get_target_property(utilyze_program utilyze::cli LOCATION)
  add_executable(utilyze::report IMPORTED)
  set_target_properties(utilyze::report PROPERTIES IMPORTED_LOCATION "${utilyze_program}-report")
  unset(utilyze_program)
endif()
