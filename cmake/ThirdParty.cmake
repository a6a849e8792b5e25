# Installs the licence notices of what is compiled or linked into the binaries. They are the
# packages' own, so they describe the versions that were used.

# Each entry is a Debian package, and the variable that tells where its files were found.
set(packages libxxhash-dev:utilyze_xxhash_INCLUDE_DIR libzstd-dev:utilyze_zstd_INCLUDE_DIR)
if(TARGET utilyze-cli)
  list(APPEND packages
    libabsl-dev:utilyze_absl_INCLUDE_DIR libcli11-dev:CLI11_DIR libcsv-dev:utilyze_csv_INCLUDE_DIR
    libdw-dev:utilyze_dw_INCLUDE_DIR libeigen3-dev:Eigen3_DIR libelf-dev:utilyze_elf_INCLUDE_DIR
    libfmt-dev:fmt_DIR libiberty-dev:utilyze_iberty_INCLUDE_DIR
    libprotozero-dev:UTILYZE_PROTOZERO_INCLUDE_DIR libsqlite3-dev:utilyze_sqlite_INCLUDE_DIR
    libutf8proc-dev:utilyze_utf8proc_INCLUDE_DIR nlohmann-json3-dev:nlohmann_json_DIR
    zlib1g-dev:utilyze_zlib_INCLUDE_DIR)
endif()
if(TARGET utilyze_live)
  list(APPEND packages libevent-dev:utilyze_event_INCLUDE_DIR
                       libncurses-dev:utilyze_ncurses_INCLUDE_DIR)
endif()

# Looks in the tree that holds `folder`. Sets `notice`, to nothing if there is none.
function(utilyze_find_notice package folder)
  set(notice "" PARENT_SCOPE)
  while(folder MATCHES "^(.*)/[^/]*$")
    set(folder "${CMAKE_MATCH_1}")
    if(EXISTS "${folder}/share/doc/${package}/copyright")
      file(REAL_PATH "${folder}/share/doc/${package}/copyright" path)
      set(notice "${path}" PARENT_SCOPE)
      return()
    endif()
  endwhile()
endfunction()

set(missing)
set(licences)
foreach(entry IN LISTS packages)
  string(REPLACE ":" ";" entry ${entry})
  list(POP_FRONT entry package variable)
  utilyze_find_notice(${package} "${${variable}}")
  if(NOT notice)
    list(APPEND missing ${package})
    continue()
  endif()
  string(REGEX REPLACE "-dev$" "" name ${package})
  install(FILES "${notice}" DESTINATION "${utilyze_doc_dir}/third-party" RENAME ${name}.txt)
  # A notice may refer to the system's copy of a long licence, which other systems lack.
  file(READ "${notice}" text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Z0-9]" referred "${text}")
  list(APPEND licences ${referred})
endforeach()

list(REMOVE_DUPLICATES licences)
foreach(licence IN LISTS licences)
  cmake_path(GET licence FILENAME name)
  file(REAL_PATH "${licence}" licence)
  install(FILES "${licence}" DESTINATION "${utilyze_doc_dir}/third-party/common-licenses"
          RENAME ${name} OPTIONAL)
endforeach()

if(missing)
  list(JOIN missing ", " missing)
  set(advice "No licence notice was found for ${missing}. Add theirs to \
${utilyze_doc_dir}/third-party before you pass these binaries on.")
  install(CODE "message(WARNING \"${advice}\")")
  # pip hides that warning.
  file(WRITE "${PROJECT_BINARY_DIR}/MISSING.txt" "${advice}\n")
  install(FILES "${PROJECT_BINARY_DIR}/MISSING.txt" DESTINATION "${utilyze_doc_dir}/third-party")
endif()
