# Most of a build's time goes to the same library templates in every file, so the files of a folder
# are compiled as one. Names in unnamed namespaces must therefore differ within a folder.
#
# CMake's own unity files hold absolute paths, with which a compiler cache cannot serve another
# checkout. Ours hold relative ones.
file(REAL_PATH "${CMAKE_BINARY_DIR}" utilyze_unity_dir)
string(APPEND utilyze_unity_dir /utilyze_unity)

function(utilyze_join_target target folder)
  get_target_property(sources ${target} SOURCES)
  set(plain ${sources})
  list(FILTER plain INCLUDE REGEX "^[a-z][a-z_/]*\\.cpp$")
  list(LENGTH plain count)
  if(count LESS 2)
    return()
  endif()
  set(groups)
  foreach(source IN LISTS plain)
    # Files with options of their own make a group of their own.
    get_source_file_property(options "${folder}/${source}" TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(NOT options)
      set(options "")
    endif()
    string(REGEX REPLACE "/?[^/]+$" "" group "${source}")
    string(MAKE_C_IDENTIFIER "${target}_${group}${options}" group)
    file(REAL_PATH "${folder}/${source}" path)
    file(RELATIVE_PATH path "${utilyze_unity_dir}" "${path}")
    string(APPEND text_of_${group} "#include \"${path}\"\n")
    set(options_of_${group} "${options}")
    list(APPEND groups ${group})
    list(REMOVE_ITEM sources "${source}")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    set(joined "${utilyze_unity_dir}/${group}.cpp")
    file(CONFIGURE OUTPUT "${joined}" CONTENT "${text_of_${group}}" @ONLY)
    set_source_files_properties("${joined}" TARGET_DIRECTORY ${target}
                                PROPERTIES COMPILE_OPTIONS "${options_of_${group}}")
    list(APPEND sources "${joined}")
  endforeach()
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")
endfunction()

function(utilyze_join_sources folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  # The injected library must be able to leave out the files that only the commands use.
  list(REMOVE_ITEM targets utilyze_base utilyze_inspect utilyze_nvidia)
  foreach(target IN LISTS targets)
    utilyze_join_target(${target} "${folder}")
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    utilyze_join_sources("${inner}")
  endforeach()
endfunction()

utilyze_join_sources("${PROJECT_SOURCE_DIR}")
