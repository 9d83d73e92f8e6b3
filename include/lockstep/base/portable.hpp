// Marks a function that both host and GPU kernels call.
#pragma once

#ifdef __CUDACC__
#define LOCKSTEP_PORTABLE __host__ __device__ __forceinline__
#else
#define LOCKSTEP_PORTABLE [[gnu::always_inline]] inline
#endif
