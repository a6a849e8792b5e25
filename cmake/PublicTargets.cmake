# The targets that other projects use, under the same names with find_package as with FetchContent.
# Sets utilyze_public_targets.
include(CheckLinkerFlag)

add_library(utilyze_api INTERFACE)
target_include_directories(utilyze_api INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(utilyze_api INTERFACE ${CMAKE_DL_LIBS})

# A cluster node's libstdc++ may be older than the compiler's.
check_linker_flag(CXX -static-libstdc++ UTILYZE_HAVE_STATIC_LIBSTDCXX)

# conda's GCC has a file of specs that puts its own folder on every search path. GCC's built-in ones
# do not.
set(utilyze_release_link_options)
if(UTILYZE_GLIBC)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -dumpspecs COMMAND_ERROR_IS_FATAL ANY
                  OUTPUT_FILE "${PROJECT_BINARY_DIR}/built_in.specs")
  set(utilyze_release_link_options "-specs=${PROJECT_BINARY_DIR}/built_in.specs")
endif()

macro(utilyze_publish target name)
  if(TARGET ${target})
    list(APPEND utilyze_public_targets ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|MODULE")
      target_link_options(${target} PRIVATE ${utilyze_release_link_options})
    endif()
    if(type STREQUAL "EXECUTABLE")
      add_executable(utilyze::${name} ALIAS ${target})
      if(UTILYZE_HAVE_STATIC_LIBSTDCXX AND NOT UTILYZE_SANITIZE)
        target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
      endif()
    else()
      add_library(utilyze::${name} ALIAS ${target})
    endif()
  endif()
endmacro()

set(utilyze_public_targets)
utilyze_publish(utilyze_api api)
utilyze_publish(utilyze_trace reader)
utilyze_publish(utilyze injection)
utilyze_publish(utilyze-sampler sampler)
utilyze_publish(utilyze-cli cli)
if(SKBUILD)
  target_link_options(utilyze-report PRIVATE ${utilyze_release_link_options})
endif()
