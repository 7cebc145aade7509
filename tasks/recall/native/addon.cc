// The Node-API functions that ../kernels.ts declares. A wrong shape or index throws a TypeError.
#include "../../../core/native/exports.h"
#include "../../../tensor/native/kernels.h"
#include "kernels.h"

namespace graphkin {
namespace {

const RecallKernels& Recall() {
#if defined(__x86_64__)
  if (&Run() == &avx512::kKernels) return avx512::kRecallKernels;
  if (&Run() == &avx2::kKernels) return avx2::kRecallKernels;
#endif
  return baseline::kRecallKernels;
}

ScaledRows Checked(Span<float> values, size_t width, Span<int32_t> rows, Span<float> factors) {
  return {values.values, width, Arguments::Below(rows, values.Rows(width)), factors.Exactly(rows.length), rows.length};
}

void WeightedRows(Arguments& in) {
  const auto values = in.Floats();
  const auto rows = in.Indexes();
  const auto weights = in.Floats(), out = in.Output();
  Recall().weighted_rows(Checked(values, out.length, rows, weights), out.values);
}

void BandProducts(Arguments& in) {
  const auto query = in.Floats(), values = in.Floats();
  const auto rows = in.Indexes();
  const auto scales = in.Floats();
  const auto ends = in.Indexes();
  Recall().band_products(query.values, Checked(values, query.length, rows, scales), Arguments::Below(ends, query.length + 1), ends.length,
                         in.Output().Exactly(ends.length, rows.length));
}

void ApplyBlend(Arguments& in) {
  const auto columns = in.Floats(), usual = in.Floats(), low = in.Floats(), high = in.Floats(), linear = in.Floats();
  const float bias = float(in.Number());
  const auto weights = in.Floats(), biases = in.Floats(), outputs = in.Floats(), out = in.Output();
  const size_t signals = linear.length, units = biases.length;
  Require(signals <= kMaxSignals, "there are too many signals");
  const Blend blend{usual.Exactly(signals), low.Exactly(signals), high.Exactly(signals), linear.values, weights.Exactly(signals, units),
                    biases.values, outputs.Exactly(units), bias, signals, units};
  Recall().apply_blend(blend, columns.Exactly(signals, out.length), out.length, out.values);
}

template <auto kKernel>
void MapValues(Arguments& in) {
  const auto values = in.Floats();
  const float number = float(in.Number());
  (Recall().*kKernel)(values.values, values.length, number, in.Output().Exactly(values.length));
}

// In so short a loop, many reads wait for memory together.
void GatherValues(Arguments& in) {
  const auto table = in.Floats();
  const auto places = in.Indexes();
  const float absent = float(in.Number());
  float* out = in.Output().Exactly(places.length);
  for (size_t at = 0; at < places.length; at++) out[at] = size_t(places.values[at]) < table.length ? table.values[places.values[at]] : absent;
}

const Exports kExports = {{"weightedRows", Guarded<WeightedRows>},
                          {"bandProducts", Guarded<BandProducts>},
                          {"applyBlend", Guarded<ApplyBlend>},
                          {"logs", Guarded<MapValues<&RecallKernels::logs>>},
                          {"signedRoots", Guarded<MapValues<&RecallKernels::signed_roots>>},
                          {"gatherValues", Guarded<GatherValues>}};

}  // namespace
}  // namespace graphkin
