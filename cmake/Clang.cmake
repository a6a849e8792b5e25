# A toolchain file for the Clang of scripts/setup --lint, which has libFuzzer. It is pointed away from
# conda's own glibc and libstdc++, at those that the system's libraries were built with.
get_filename_component(utilyze_clang "${CMAKE_CURRENT_LIST_DIR}/../.deps/lint/bin" REALPATH)
set(CMAKE_C_COMPILER "${utilyze_clang}/clang-22")
set(CMAKE_CXX_COMPILER "${utilyze_clang}/clang++-22")
# By itself it finds GCC's headers through the link /lib, and Ninja then takes them to be missing.
set(CMAKE_C_FLAGS_INIT "--target=x86_64-linux-gnu --sysroot=/ --gcc-toolchain=/usr")
# GCC 12's own stable_sort calls something that it marks as deprecated.
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -Wno-deprecated-declarations")
