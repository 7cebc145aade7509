// Compiled once for each instruction set, with ISA as its name and LANES as its vector length.
#include "kernels.h"

#include <stdlib.h>

#include "intrinsics.h"

#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)

namespace graphkin {
namespace ISA {
namespace {
#include "simd.h"

#include "dense.h"
#include "scratch.h"
#include "matmul.h"
#include "sparse.h"

#include "attention.h"
#include "convolution.h"

// Every 64-bit ARM processor has NEON, so there it is the baseline.
#if defined(__aarch64__)
constexpr const char* kName = "neon";
#else
constexpr const char* kName = NAME_OF(ISA);
#endif
}  // namespace

const Kernels kKernels = {kName, Affine, Convolve, ConvolveGrad, ConvolveInputGrad, Spmm, EdgeDot, EdgeSoftmax, EdgeSoftmaxGrad,
                          MaskedSoftmax, Extreme, MatchSum, MapUnary, MapBinary, Sum, Copy, Dropout, Adam, Histogram};

}  // namespace ISA
}  // namespace graphkin
