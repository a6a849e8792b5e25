#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

/// Ends the program with the call and its error, unless `call` succeeds.
#define CHECK(call)                                                             \
  do {                                                                          \
    if (const cudaError_t check_error = (call); check_error != cudaSuccess) {   \
      std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(check_error)); \
      std::exit(1);                                                             \
    }                                                                           \
  } while (false)
