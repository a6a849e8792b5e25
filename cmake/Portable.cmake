# A toolchain file for what scripts/setup --portable installs: conda-forge's GCC with its glibc 2.28,
# and the libraries of Debian or Ubuntu, unpacked apart from the system's own glibc headers.
get_filename_component(utilyze_deps "${CMAKE_CURRENT_LIST_DIR}/../.deps" REALPATH)
if(NOT EXISTS "${utilyze_deps}/toolchain/bin")
  message(FATAL_ERROR "Run scripts/setup --portable first.")
endif()

set(CMAKE_C_COMPILER "${utilyze_deps}/toolchain/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${utilyze_deps}/toolchain/bin/x86_64-conda-linux-gnu-g++")
set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")

set(CMAKE_PREFIX_PATH "${utilyze_deps}/libraries/usr"
                      "${utilyze_deps}/libraries/usr/lib/x86_64-linux-gnu/cmake")
set(CMAKE_LIBRARY_PATH "${utilyze_deps}/libraries/usr/lib/x86_64-linux-gnu")
set(benchmark_DIR "${utilyze_deps}/toolchain/lib/cmake/benchmark")

# The newest glibc that the results may need. The package's tests hold them to it.
set(UTILYZE_GLIBC 2.28)
