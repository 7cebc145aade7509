// Compiled once for each instruction set, with ISA as its name and LANES as its vector length.
#include "kernels.h"

#include <stdlib.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)

namespace graphkin {
namespace ISA {
namespace {
#include "simd.h"

#include "dense.h"
#include "matmul.h"
#include "sparse.h"
}  // namespace

const Kernels kKernels = {NAME_OF(ISA), Matmul, Spmm, EdgeDot, EdgeSoftmax, EdgeSoftmaxGrad, MaskedSoftmax, Extreme, MatchSum,
                          MapUnary, MapBinary, Sum, Copy, Dropout, Adam, Histogram};

}  // namespace ISA
}  // namespace graphkin
