// The Node-API functions; cpu/addon.ts declares them. A wrong argument throws a TypeError.
#include <algorithm>
#include <atomic>

#include "../../core/native/exports.h"
#include "sparse-argument.h"
#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace graphkin {
namespace {

// The instruction sets that this CPU runs, the fastest last.
std::vector<const Kernels*> Supported() {
  std::vector<const Kernels*> sets = {&baseline::kKernels};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(&avx2::kKernels);
  if (sets.size() == 2 && __builtin_cpu_supports("avx512f")) sets.push_back(&avx512::kKernels);
#endif
  return sets;
}

const std::vector<const Kernels*> supported = Supported();
std::atomic<const Kernels*> chosen{supported.back()};

void Threads(Arguments& in) { SetThreads(in.Size(1025)); }

void ReleaseMemory(Arguments&) {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

void InstructionSet(Arguments& in) { chosen = supported[in.Size(double(supported.size()))]; }

void Matmul(Arguments& in) {
  const auto a = in.Floats(), b = in.Floats();
  const size_t m = in.Size(), n = in.Size(), k = in.Size();
  const bool transpose_a = in.Flag(), transpose_b = in.Flag();
  const Strided left{a.Exactly(m, k), transpose_a ? 1 : k, transpose_a ? m : 1};
  const Strided right{b.Exactly(k, n), transpose_b ? 1 : n, transpose_b ? k : 1};
  Run().affine(left, right, nullptr, nullptr, in.Output().Exactly(m, n), m, n, k);
}

void Affine(Arguments& in) {
  const auto x = in.Floats(), weight = in.Floats(), bias = in.Floats(true), plus = in.Floats(true);
  const size_t m = in.Size(), n = in.Size(), k = in.Size();
  Run().affine({x.Exactly(m, k), k, 1}, {weight.Exactly(k, n), n, 1}, bias.Exactly(n), plus.Exactly(m, n), in.Output().Exactly(m, n), m, n, k);
}

struct ConvolutionArguments {
  Convolution given;
  size_t x_rows, targets, entries, outputs;

  explicit ConvolutionArguments(Arguments& in) {
    const SparseArgument matrix(in);
    const auto rows = in.Indexes(true);
    const auto x = in.Floats(), self = in.Floats(), weight = in.Floats(), bias = in.Floats();
    const auto source = in.Floats(true), target = in.Floats(true), kept = in.Floats(true);
    const size_t inputs = in.Size(), heads = in.Size(), share = in.Size();
    const auto activation = Unary(in.Size(double(Unary::kCount) + 1));
    Require(heads > 0 && share > 0, "the heads must share the width evenly");
    Require(source.given == target.given && (source.given || heads == 1), "several heads need attention");
    x_rows = x.Rows(inputs), targets = matrix.rows, entries = matrix.entries, outputs = heads * share;
    const size_t columns = rows.given ? rows.length : x_rows;
    Require(targets <= columns && columns < INT32_MAX, "the targets must be the first of the sources");
    given = {matrix.Over(columns), Arguments::Below(rows, x_rows), x.values, self.Exactly(inputs, heads, share), weight.Exactly(inputs, heads, share),
             bias.Exactly(heads, share), source.Exactly(heads, share), target.Exactly(heads, share), kept.Exactly(entries, heads), inputs, heads, share, activation};
  }

  float* Trace(Span<float> trace) const { return given.source ? trace.Exactly(entries, PaddedHeads(given.heads)) : trace.Exactly(targets, given.inputs); }
};

void Convolve(Arguments& in) {
  const ConvolutionArguments layer(in);
  const auto trace = in.Floats(true);
  if (trace.given) in.Apart(trace);
  Run().convolve(layer.given, layer.Trace(trace), in.Output().Exactly(layer.targets, layer.outputs));
}

void ConvolveGrad(Arguments& in) {
  const ConvolutionArguments layer(in);
  const size_t inputs = layer.given.inputs, outputs = layer.outputs;
  const float *trace = layer.Trace(in.Floats()), *output = in.Floats().Exactly(layer.targets, outputs), *grad = in.Floats().Exactly(layer.targets, outputs);
  ConvolutionGradients out{in.Output().Exactly(inputs, outputs), in.Output().Exactly(inputs, outputs), in.Output().Exactly(outputs), nullptr, nullptr};
  if (layer.given.source) out.source = in.Output().Exactly(outputs), out.target = in.Output().Exactly(outputs);
  Run().convolve_grad(layer.given, trace, output, grad, out);
}

void ConvolveInputGrad(Arguments& in) {
  const ConvolutionArguments layer(in);
  const float *trace = layer.Trace(in.Floats()), *output = in.Floats().Exactly(layer.targets, layer.outputs), *grad = in.Floats().Exactly(layer.targets, layer.outputs);
  Require(2.0 * layer.given.heads * (layer.targets + layer.entries + 1) < INT32_MAX, "the block has too many edges");
  Run().convolve_input_grad(layer.given, trace, output, grad, in.Output().Exactly(layer.x_rows, layer.given.inputs), layer.x_rows);
}

void Spmm(Arguments& in) {
  const SparseArgument matrix(in);
  const auto weights = in.Floats(true);
  const auto order = in.Indexes(true);
  const auto x = in.Floats();
  const size_t width = in.Size(), heads = in.Size();
  const bool mean = in.Flag();
  Require(heads > 0 && width % heads == 0, "the heads must share the width evenly");
  order.Exactly(matrix.entries);
  const EdgeWeights edges{weights.Exactly(matrix.entries, heads), Arguments::Below(order, matrix.entries), heads};
  Run().spmm(matrix.Over(x.Rows(width)), edges, x.values, in.Output().Exactly(matrix.rows, width), width, mean);
}

void EdgeDot(Arguments& in) {
  const SparseArgument matrix(in);
  const auto targets = in.Floats(), sources = in.Floats();
  const size_t width = in.Size(), heads = in.Size();
  Require(heads > 0 && width % heads == 0, "the heads must share the width evenly");
  Run().edge_dot(matrix.Over(sources.Rows(width)), targets.Exactly(matrix.rows, width), sources.values, in.Output().Exactly(matrix.entries, heads), width, heads);
}

void EdgeSoftmax(Arguments& in) {
  const SparseArgument matrix(in);
  const auto logits = in.Floats();
  const size_t heads = in.Size();
  Require(logits.Rows(heads) == matrix.entries, "expected one row for each entry");
  Run().edge_softmax(matrix.Over(SIZE_MAX), logits.values, in.Output().Exactly(logits.length), heads);
}

void EdgeSoftmaxGrad(Arguments& in) {
  const SparseArgument matrix(in);
  const auto weights = in.Floats(), grad = in.Floats();
  const size_t heads = in.Size();
  Require(weights.Rows(heads) == matrix.entries, "expected one row for each entry");
  Run().edge_softmax_grad(matrix.Over(SIZE_MAX), weights.values, grad.Exactly(weights.length), in.Output().Exactly(weights.length), heads);
}

void MaskedSoftmax(Arguments& in) {
  const SparseArgument masked(in);
  const auto logits = in.Floats();
  const size_t columns = in.Size();
  Run().masked_softmax(masked.Over(columns), logits.Exactly(masked.rows, columns), in.Output().Exactly(logits.length), columns);
}

void Extreme(Arguments& in) {
  const SparseArgument matrix(in);
  const auto x = in.Floats();
  const size_t width = in.Size();
  const bool max = in.Flag();
  Run().extreme(matrix.Over(x.Rows(width)), x.values, in.Output().Exactly(matrix.rows, width), width, max);
}

void MatchSum(Arguments& in) {
  const SparseArgument matrix(in);
  const auto own = in.Floats(), other = in.Floats(), amounts = in.Floats(true);
  const size_t width = in.Size();
  Run().match_sum(matrix.Over(other.Rows(width)), own.Exactly(matrix.rows, width), other.values, amounts.Exactly(other.length), in.Output().Exactly(own.length), width);
}

void MapUnary(Arguments& in) {
  const auto op = Unary(in.Size(double(Unary::kCount)));
  const auto x = in.Floats();
  const float alpha = float(in.Number());
  Run().unary(op, x.values, in.Output().Exactly(x.length), x.length, alpha);
}

// An operand has all of the rows or one, and all of the columns or one.
Strided Broadcast(Arguments& in, size_t rows, size_t columns) {
  const auto values = in.Floats();
  const size_t own_rows = in.Size(), own_columns = in.Size();
  Require((own_rows == rows || own_rows == 1) && (own_columns == columns || own_columns == 1), "the shapes do not broadcast");
  return {values.Exactly(own_rows, own_columns), own_rows == 1 ? 0 : own_columns, own_columns == 1 ? 0u : 1u};
}

void MapBinary(Arguments& in) {
  const auto op = Binary(in.Size(double(Binary::kCount)));
  const size_t rows = in.Size(), columns = in.Size();
  const Strided a = Broadcast(in, rows, columns), b = Broadcast(in, rows, columns);
  const float alpha = float(in.Number());
  float* out = in.Output().Exactly(rows, columns);
  if (columns > 0) Run().binary(op, a, b, out, rows, columns, alpha);
}

void Sum(Arguments& in) {
  const auto x = in.Floats();
  const size_t outer = in.Size(), middle = in.Size(), inner = in.Size();
  Run().sum(x.Exactly(outer, middle, inner), in.Output().Exactly(outer, inner), outer, middle, inner);
}

void Copy(Arguments& in) {
  const auto from = in.Floats();
  const size_t from_row = in.Size();
  const auto picks = in.Indexes(true);
  const size_t rows = in.Size(), columns = in.Size(), to_row = in.Size();
  const auto to = in.Output();
  picks.Exactly(rows);
  if (rows == 0 || columns == 0) return;
  const auto fitting = [=](size_t length, size_t stride) { return length < columns ? 0 : (length - columns) / stride + 1; };
  Require(columns <= from_row && columns <= to_row && rows <= fitting(to.length, to_row), "the rows do not fit");
  Require(picks.given || rows <= fitting(from.length, from_row), "the rows do not fit");
  Run().copy(from.values, from_row, Arguments::Below(picks, fitting(from.length, from_row)), to.values, to_row, rows, columns);
}

void Dropout(Arguments& in) {
  const auto x = in.Floats();
  const auto picks = in.Indexes(true), names = in.Indexes(true);
  const size_t width = in.Size(), rows = picks.given ? picks.length : x.Rows(width);
  const auto key = uint32_t(in.Size(4294967296.0)), threshold = uint32_t(in.Size(4294967296.0));
  const float scale = float(in.Number());
  Run().dropout(x.values, Arguments::Below(picks, x.Rows(width)), names.Exactly(rows), in.Output().Exactly(rows, width), rows, width, key, threshold, scale);
}

void Adam(Arguments& in) {
  const auto grad = in.Floats();
  const auto picks = in.Indexes(true);
  const size_t width = in.Size(), rows = grad.Rows(width);
  const AdamStep step{float(in.Number()), float(in.Number()), float(in.Number()), float(in.Number()), float(in.Number())};
  const auto weights = in.Output(), moments = in.Output();
  picks.Exactly(rows);
  Require(picks.given || weights.length == grad.length, "expected a gradient for each weight");
  Run().adam(weights.values, moments.Exactly(2, weights.length), grad.values, Arguments::Below(picks, weights.Rows(width)), rows, width, step);
}

void Histogram(Arguments& in) {
  const auto bins = in.Bytes();
  const size_t columns = in.Size();
  const auto rows = in.Indexes();
  const auto gradients = in.Floats(), curvatures = in.Floats();
  Run().histogram(bins.Exactly(gradients.length, columns), columns, Arguments::Below(rows, gradients.length), rows.length, gradients.values,
                  curvatures.Exactly(gradients.length), in.DoubleOutput().Exactly(columns, 512));
}

napi_value InstructionSets(Arguments& in) {
  napi_value names, name;
  napi_create_array(in.env(), &names);
  for (uint32_t at = 0; at < supported.size(); at++) {
    napi_create_string_utf8(in.env(), supported[at]->name, NAPI_AUTO_LENGTH, &name);
    napi_set_element(in.env(), names, at, name);
  }
  return names;
}

const Exports kExports = {
    {"setThreads", Guarded<Threads>}, {"releaseMemory", Guarded<ReleaseMemory>},
    {"instructionSets", Guarded<InstructionSets>}, {"setInstructionSet", Guarded<InstructionSet>},
    {"matmul", Guarded<Matmul>}, {"spmm", Guarded<Spmm>}, {"edgeDot", Guarded<EdgeDot>},
    {"affine", Guarded<Affine>}, {"convolve", Guarded<Convolve>}, {"convolveGrad", Guarded<ConvolveGrad>}, {"convolveInputGrad", Guarded<ConvolveInputGrad>},
    {"edgeSoftmax", Guarded<EdgeSoftmax>}, {"edgeSoftmaxGrad", Guarded<EdgeSoftmaxGrad>}, {"maskedSoftmax", Guarded<MaskedSoftmax>},
    {"extreme", Guarded<Extreme>}, {"matchSum", Guarded<MatchSum>},
    {"unary", Guarded<MapUnary>}, {"binary", Guarded<MapBinary>}, {"sum", Guarded<Sum>}, {"copy", Guarded<Copy>},
    {"dropout", Guarded<Dropout>}, {"adam", Guarded<Adam>}, {"histogram", Guarded<Histogram>}};

}  // namespace

const Kernels& Run() { return *chosen.load(); }

}  // namespace graphkin
