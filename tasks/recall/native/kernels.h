// The vector arithmetic of a recall request. Kernels trust their arguments: addon.cc checks them.
#pragma once
#include <cstddef>
#include <cstdint>

namespace graphkin {

// Some rows of a matrix, each with a factor.
struct ScaledRows {
  const float* values;
  size_t width;
  const int32_t* rows;
  const float* factors;
  size_t count;
};

// f(x) = x·linear + bias + relu(x·weights + biases)·outputs, where x is held between low and high, and is `usual` if it is NaN.
struct Blend {
  const float *usual, *low, *high, *linear, *weights, *biases, *outputs;
  float bias;
  size_t signals, units;
};

constexpr size_t kMaxSignals = 128;

struct RecallKernels {
  // out = the sum of the rows, each times its factor.
  void (*weighted_rows)(ScaledRows rows, float* out);
  // out[band][row] = the row's factor times its product with the query, over the columns before ends[band].
  void (*band_products)(const float* query, ScaledRows rows, const int32_t* ends, size_t bands, float* out);
  // out[candidate] = f(columns[·][candidate]). No candidate's result depends on its place, or on the others.
  void (*apply_blend)(const Blend& blend, const float* columns, size_t count, float* out);
  // out = log(values + offset).
  void (*logs)(const float* values, size_t count, float offset, float* out);
  // out = factor times the square root of each value's size, with its sign.
  void (*signed_roots)(const float* values, size_t count, float factor, float* out);
};

namespace baseline { extern const RecallKernels kRecallKernels; }
namespace avx2 { extern const RecallKernels kRecallKernels; }
namespace avx512 { extern const RecallKernels kRecallKernels; }

}  // namespace graphkin
