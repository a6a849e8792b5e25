extern "C" __global__ void count(int* counts) { atomicMax(counts, counts[threadIdx.x]); }
