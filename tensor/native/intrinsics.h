// What simd.h needs of the instruction set in hand. Included outside any namespace.
#pragma once
#include "../../core/native/prefetch.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif
