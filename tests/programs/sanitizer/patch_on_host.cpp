// The real device patch, compiled for the processor on which the double runs its kernels.
extern "C" {
#include "sanitizer_double.h"
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-suspicious-include)
#define __device__
#define __forceinline__ inline
#define __noinline__
#define atomicAdd(place, count) __atomic_fetch_add(place, count, __ATOMIC_RELAXED)

#include "target/cuda/patch.cu"
// NOLINTEND(bugprone-reserved-identifier,bugprone-suspicious-include)
