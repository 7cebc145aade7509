// Compiled once for each instruction set.
#include "kernels.h"

#include "../../../core/native/pool.h"
#include "../../../tensor/native/intrinsics.h"

namespace graphkin {
namespace ISA {
namespace {
#include "../../../tensor/native/simd.h"

// Rows are scattered in memory, so they are asked for this many before they are needed.
constexpr size_t kRowsAhead = 4;

INLINE const float* RowAt(const ScaledRows& some, size_t at) { return some.values + size_t(some.rows[at]) * some.width; }

INLINE void PrefetchAhead(const ScaledRows& some, size_t at) {
  for (size_t next = at == 0 ? 0 : at + kRowsAhead; next <= at + kRowsAhead && next < some.count; next++) Prefetch(RowAt(some, next), some.width);
}

void WeightedRows(ScaledRows some, float* out) {
  for (size_t at = 0; at < some.count; at++) {
    PrefetchAhead(some, at);
    const float* row = RowAt(some, at);
    for (size_t column = 0; column < some.width; column += kLanes) {
      const size_t left = some.width - column;
      Store(out + column, Load(out + column, left) + some.factors[at] * Load(row + column, left), left);
    }
  }
}

void BandProducts(const float* query, ScaledRows some, const int32_t* ends, size_t bands, float* out) {
  for (size_t at = 0; at < some.count; at++) {
    PrefetchAhead(some, at);
    const float* row = RowAt(some, at);
    Vec even{}, odd{};
    for (size_t band = 0, column = 0; band < bands; column = size_t(ends[band++])) {
      const size_t end = size_t(ends[band]);
      for (; column + 2 * kLanes <= end; column += 2 * kLanes) {
        even += Load(query + column) * Load(row + column);
        odd += Load(query + column + kLanes) * Load(row + column + kLanes);
      }
      for (; column < end; column += kLanes) even += Load(query + column, end - column) * Load(row + column, end - column);
      out[band * some.count + at] = some.factors[at] * Total(even + odd);
    }
  }
}

// A tile of candidates stays in registers while it runs along the signals, for kUnits hidden units at a time.
constexpr size_t kTile = 3;

template <size_t kUnits>
INLINE void AddUnits(const Blend& blend, size_t first, const Vec (*x)[kTile], Vec* scores) {
  Vec sums[kUnits][kTile];
#pragma GCC unroll 4
  for (size_t unit = 0; unit < kUnits; unit++) {
    for (size_t part = 0; part < kTile; part++) sums[unit][part] = Splat(blend.biases[first + unit]);
  }
  for (size_t signal = 0; signal < blend.signals; signal++) {
#pragma GCC unroll 4
    for (size_t unit = 0; unit < kUnits; unit++) {
      const Vec weight = Splat(blend.weights[signal * blend.units + first + unit]);
      for (size_t part = 0; part < kTile; part++) sums[unit][part] += weight * x[signal][part];
    }
  }
#pragma GCC unroll 4
  for (size_t unit = 0; unit < kUnits; unit++) {
    for (size_t part = 0; part < kTile; part++) scores[part] += Select(sums[unit][part] > 0, sums[unit][part], Vec{}) * blend.outputs[first + unit];
  }
}

void ApplyBlend(const Blend& blend, const float* columns, size_t count, float* out) {
  Vec x[kMaxSignals][kTile];
  for (size_t first = 0; first < count; first += kTile * kLanes) {
    const size_t parts = Min(kTile, CeilDiv(count - first, kLanes));
    Vec scores[kTile];
    for (size_t part = 0; part < kTile; part++) {
      // Parts past the end repeat the last one, and are not stored.
      const size_t start = first + Min(part, parts - 1) * kLanes;
      Vec score = Splat(blend.bias);
      for (size_t signal = 0; signal < blend.signals; signal++) {
        const Vec given = Load(columns + signal * count + start, count - start);
        const Vec low = Splat(blend.low[signal]), high = Splat(blend.high[signal]);
        x[signal][part] = Select(given == given, Select(given < low, low, Select(given > high, high, given)), Splat(blend.usual[signal]));
        score += x[signal][part] * blend.linear[signal];
      }
      scores[part] = score;
    }
    size_t unit = 0;
    for (; unit + 4 <= blend.units; unit += 4) AddUnits<4>(blend, unit, x, scores);
    for (; unit < blend.units; unit++) AddUnits<1>(blend, unit, x, scores);
    for (size_t part = 0; part < parts; part++) Store(out + first + part * kLanes, scores[part], count - first - part * kLanes);
  }
}

void Logs(const float* values, size_t count, float offset, float* out) {
  for (size_t at = 0; at < count; at += kLanes) Store(out + at, Log(Load(values + at, count - at) + offset), count - at);
}

void SignedRoots(const float* values, size_t count, float factor, float* out) {
  for (size_t at = 0; at < count; at += kLanes) {
    const Vec value = Load(values + at, count - at);
    const Vec root = factor * Sqrt(Select(value < 0, -value, value));
    Store(out + at, Select(value < 0, -root, root), count - at);
  }
}

}  // namespace

const RecallKernels kRecallKernels = {WeightedRows, BandProducts, ApplyBlend, Logs, SignedRoots};

}  // namespace ISA
}  // namespace graphkin
