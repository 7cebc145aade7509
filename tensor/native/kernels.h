// The CPU kernels. kernels.simd.cc is compiled once for each instruction set, and addon.cc picks one at run time.
// Kernels trust their arguments: addon.cc checks them. No result depends on the number of threads.
#pragma once
#include <cstddef>
#include <cstdint>

#include "../../core/native/pool.h"

namespace graphkin {

// Row r has the entries offsets[r] up to offsets[r + 1], and entry e is in column indexes[e].
struct Csr {
  const int32_t* offsets;
  const int32_t* indexes;
  size_t rows;
};

// A matrix that may be transposed or broadcast: element (r, c) is values[r * row + c * column].
struct Strided {
  const float* values;
  size_t row, column;
};

// The weight of entry e for head h is values[(order ? order[e] : e) * heads + h].
struct EdgeWeights {
  const float* values;
  const int32_t* order;
  size_t heads;
};

// The step size and epsilon come corrected for bias.
struct AdamStep {
  float rate, beta1, beta2, epsilon, decay;
};

// The orders match UNARY and BINARY in cpu/addon.ts.
enum class Unary { kLeakyRelu, kElu, kSigmoid, kTanh, kExp, kLog, kSoftplus, kNeg, kSquare, kSqrt, kCount };
enum class Binary { kAdd, kSub, kMul, kDiv, kLeakyReluGrad, kEluGrad, kCount };

// `Convolution` in kernel-contract.ts. A head has `share` of the outputs. Without attention, there is one head, and `source`
// and `target` are null. `rows` and `kept` may be null, and `activation` is kLeakyRelu for ReLU, kElu, or kCount for none.
struct Convolution {
  Csr csr;
  const int32_t* rows;
  const float *x, *self, *weight, *bias, *source, *target, *kept;
  size_t inputs, heads, share;
  Unary activation;
};

struct ConvolutionGradients {
  float *self, *weight, *bias, *source, *target;
};

// The columns of attention's trace.
static constexpr size_t PaddedHeads(size_t heads) { return (heads + 3) / 4 * 4; }

struct Kernels {
  const char* name;
  void (*affine)(Strided a, Strided b, const float* bias, const float* plus, float* out, size_t m, size_t n, size_t k);
  void (*convolve)(const Convolution& in, float* trace, float* out);
  void (*convolve_grad)(const Convolution& in, const float* trace, const float* output, const float* grad, const ConvolutionGradients& out);
  void (*convolve_input_grad)(const Convolution& in, const float* trace, const float* output, const float* grad, float* out, size_t x_rows);
  void (*spmm)(Csr csr, EdgeWeights weights, const float* x, float* out, size_t width, bool mean);
  void (*edge_dot)(Csr csr, const float* targets, const float* sources, float* out, size_t width, size_t heads);
  void (*edge_softmax)(Csr csr, const float* logits, float* out, size_t heads);
  void (*edge_softmax_grad)(Csr csr, const float* weights, const float* grad, float* out, size_t heads);
  void (*masked_softmax)(Csr masked, const float* logits, float* out, size_t columns);
  void (*extreme)(Csr csr, const float* x, float* out, size_t width, bool max);
  void (*match_sum)(Csr csr, const float* own, const float* other, const float* amounts, float* out, size_t width);
  void (*unary)(Unary op, const float* x, float* out, size_t count, float alpha);
  void (*binary)(Binary op, Strided a, Strided b, float* out, size_t rows, size_t columns, float alpha);
  void (*sum)(const float* x, float* out, size_t outer, size_t middle, size_t inner);
  void (*copy)(const float* from, size_t from_row, const int32_t* picks, float* to, size_t to_row, size_t rows, size_t columns);
  void (*dropout)(const float* x, const int32_t* picks, const int32_t* names, float* out, size_t rows, size_t width, uint32_t key, uint32_t threshold, float scale);
  void (*adam)(float* weights, float* moments, const float* grad, const int32_t* picks, size_t rows, size_t width, AdamStep step);
  void (*histogram)(const uint8_t* bins, size_t columns, const int32_t* rows, size_t count, const float* gradients, const float* curvatures, double* out);
};

namespace baseline { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }

// Those of the instruction set in use.
const Kernels& Run();

}  // namespace graphkin
