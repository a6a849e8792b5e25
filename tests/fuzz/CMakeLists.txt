if(NOT UTILYZE_FUZZ AND NOT UTILYZE_TOOLS)
  return()
endif()

# utilyze_add_fuzzer(NAME RUNS LIBRARY...). Its test is a short run from seeds/NAME that is the same
# every time; scripts/fuzz runs a long one.
function(utilyze_add_fuzzer name runs)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_include_directories(${name}_fuzzer PRIVATE ..)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  if(NOT UTILYZE_FUZZ)
    # It stays a target so that clang-tidy learns how it is compiled.
    set_target_properties(${name}_fuzzer PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
  list(JOIN seeds , seeds)
  add_test(NAME Fuzz.${name}
           COMMAND ${name}_fuzzer -seed=1 -runs=${runs} -timeout=60 -print_funcs=0
                   "-seed_inputs=${seeds}")
  set_tests_properties(Fuzz.${name} PROPERTIES LABELS fuzz)
endfunction()

add_library(fuzz_harness STATIC EXCLUDE_FROM_ALL harness.cpp)
target_include_directories(fuzz_harness PRIVATE ..)
target_link_libraries(fuzz_harness PUBLIC utilyze_findings utilyze_summary)

utilyze_add_fuzzer(trace 300 fuzz_harness)
utilyze_add_fuzzer(text 1000 fuzz_harness)
utilyze_add_fuzzer(rocprof 300 fuzz_harness)
utilyze_add_fuzzer(summary 1000 fuzz_harness)
utilyze_add_fuzzer(budget 1000 utilyze_gate)
if(UTILYZE_CAPTURE)
  utilyze_add_fuzzer(settings 300 utilyze_capture)
  utilyze_add_fuzzer(message 1000 utilyze_capture)
endif()
