// Operators over a CSR matrix. Each output row belongs to one thread; a backward pass is given the transposed matrix.

// Rows of `x` are scattered in memory, so they are asked for this many entries before they are needed.
constexpr int32_t kPrefetchAhead = 12;

template <class Body>
void EachRow(Csr csr, size_t width, const Body& body) {
  const size_t degree = size_t(csr.offsets[csr.rows]) / Max(1, csr.rows) + 1;
  ParallelRanges(csr.rows, degree * Max(width, 16) / 2, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; row++) body(row, csr.offsets[row], csr.offsets[row + 1]);
  });
}

// Sums kVectors vectors of the rows that some entries name, into a row of `out` for each of kHeads weights of an entry. The
// last vector may have only `last` lanes.
template <size_t kVectors, size_t kHeads, bool kAdds>
INLINE void SumRows(Csr csr, int32_t begin, int32_t end, EdgeWeights weights, const float* x, size_t width, float scale, float* out, size_t last) {
  Vec sums[kHeads * kVectors] = {};
  for (int32_t entry = begin; entry < end; entry++) {
    const float* row = x + size_t(csr.indexes[entry]) * width;
#pragma GCC unroll 8
    for (size_t each = 0; each < kHeads * kVectors; each++) {
      const size_t head = each / kVectors, part = each % kVectors;
      const float weight = kHeads > 1 || weights.values ? weights.values[size_t(weights.order ? weights.order[entry] : entry) * weights.heads + head] : 1.0f;
      sums[each] += weight * Load(row + part * kLanes, part + 1 < kVectors ? kLanes : last);
    }
  }
#pragma GCC unroll 8
  for (size_t each = 0; each < kHeads * kVectors; each++) {
    float* to = out + each / kVectors * width + each % kVectors * kLanes;
    const size_t count = each % kVectors + 1 < kVectors ? kLanes : last;
    Store(to, kAdds ? Load(to, count) + sums[each] * scale : sums[each] * scale, count);
  }
}

// The same for the columns from `at` up to `stop`, with eight sums under way where there are enough.
template <size_t kHeads = 1, bool kAdds = false, size_t kVectors = 8 / kHeads>
INLINE void SumColumns(Csr csr, int32_t begin, int32_t end, EdgeWeights weights, const float* x, size_t width, float scale, float* out, size_t at, size_t stop) {
  if constexpr (kVectors > 1) {
    for (; at + kVectors * kLanes <= stop; at += kVectors * kLanes) SumRows<kVectors, kHeads, kAdds>(csr, begin, end, weights, x + at, width, scale, out + at, kLanes);
    SumColumns<kHeads, kAdds, kVectors / 2>(csr, begin, end, weights, x, width, scale, out, at, stop);
  } else {
    for (; at < stop; at += kLanes) SumRows<1, kHeads, kAdds>(csr, begin, end, weights, x + at, width, scale, out + at, stop - at);
  }
}

// out[r] = the sum over r's entries of weight * x[column], where each head weighs its own share of the width.
void Spmm(Csr csr, EdgeWeights weights, const float* x, float* out, size_t width, bool mean) {
  const size_t share = width / weights.heads;
  const int32_t entries = csr.offsets[csr.rows];
  EachRow(csr, width, [&](size_t row, int32_t begin, int32_t end) {
    const float scale = mean && end > begin ? 1.0f / float(end - begin) : 1.0f;
    for (int64_t entry = int64_t(begin) + kPrefetchAhead; entry < int64_t(end) + kPrefetchAhead && entry < entries && entry < int64_t(begin) + 64; entry++) {
      Prefetch(x + size_t(csr.indexes[entry]) * width, width);
    }
    for (size_t head = 0; head < weights.heads; head++) {
      const EdgeWeights own{weights.values ? weights.values + head : nullptr, weights.order, weights.heads};
      SumColumns(csr, begin, end, own, x, width, scale, out + row * width, head * share, (head + 1) * share);
    }
  });
}

// out[entry][head] = the dot product of that head's share of targets[row] and of sources[column].
void EdgeDot(Csr csr, const float* targets, const float* sources, float* out, size_t width, size_t heads) {
  const size_t share = width / heads;
  const int32_t entries = csr.offsets[csr.rows];
  EachRow(csr, width, [&](size_t row, int32_t begin, int32_t end) {
    for (int32_t entry = begin; entry < end; entry++) {
      if (entry < entries - kPrefetchAhead) Prefetch(sources + size_t(csr.indexes[entry + kPrefetchAhead]) * width, width);
      for (size_t head = 0; head < heads; head++) {
        const float* a = targets + row * width + head * share;
        const float* b = sources + size_t(csr.indexes[entry]) * width + head * share;
        Vec sum{};
        for (size_t at = 0; at < share; at += kLanes) sum += Load(a + at, share - at) * Load(b + at, share - at);
        out[size_t(entry) * heads + head] = Total(sum);
      }
    }
  });
}

// Calls body(first, stop, lanes) for each row and each run of heads: the run's values are first, first + heads, ...
template <class Body>
void EachRunOfHeads(Csr csr, size_t heads, const Body& body) {
  EachRow(csr, 4 * heads, [&](size_t, int32_t begin, int32_t end) {
    for (size_t head = 0; head < heads; head += kLanes) body(size_t(begin) * heads + head, size_t(end) * heads, heads - head);
  });
}

void EdgeSoftmax(Csr csr, const float* logits, float* out, size_t heads) {
  EachRunOfHeads(csr, heads, [&](size_t first, size_t stop, size_t lanes) {
    Vec top = Splat(-__builtin_inff()), total{};
    for (size_t at = first; at < stop; at += heads) top = Select(Load(logits + at, lanes) > top, Load(logits + at, lanes), top);
    for (size_t at = first; at < stop; at += heads) total += Exp(Load(logits + at, lanes) - top);
    for (size_t at = first; at < stop; at += heads) Store(out + at, Exp(Load(logits + at, lanes) - top) / total, lanes);
  });
}

void EdgeSoftmaxGrad(Csr csr, const float* weights, const float* grad, float* out, size_t heads) {
  EachRunOfHeads(csr, heads, [&](size_t first, size_t stop, size_t lanes) {
    Vec expected{};
    for (size_t at = first; at < stop; at += heads) expected += Load(weights + at, lanes) * Load(grad + at, lanes);
    for (size_t at = first; at < stop; at += heads) Store(out + at, Load(weights + at, lanes) * (Load(grad + at, lanes) - expected), lanes);
  });
}

// The softmax of each row of a dense matrix. The places that `masked` names take no part, and get 0.
void MaskedSoftmax(Csr masked, const float* logits, float* out, size_t columns) {
  constexpr float kNone = -3e38f;
  ParallelRanges(masked.rows, 4 * columns, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; row++) {
      float* values = out + row * columns;
      __builtin_memcpy(values, logits + row * columns, columns * sizeof(float));
      for (int32_t entry = masked.offsets[row]; entry < masked.offsets[row + 1]; entry++) values[masked.indexes[entry]] = kNone;
      const size_t whole = columns / kLanes * kLanes;
      Vec tail = Splat(kNone);
      for (size_t at = whole; at < columns; at++) tail[at - whole] = values[at];
      Vec tops = tail;
      for (size_t at = 0; at < whole; at += kLanes) tops = Select(Load(values + at) > tops, Load(values + at), tops);
      // Above `kNone`, so that a row which is wholly masked gives zeros.
      float top = kNone / 2;
      for (size_t lane = 0; lane < kLanes; lane++) top = tops[lane] > top ? tops[lane] : top;
      // Products with the smallest floats are very slow, so what would be one is 0.
      const auto raise = [top](Vec x) { return Select(x - top < -40.0f, Vec{}, Exp(x - top)); };
      tail = raise(tail);
      Vec totals = tail;
      for (size_t at = 0; at < whole; at += kLanes) {
        const Vec raised = raise(Load(values + at));
        Store(values + at, raised);
        totals += raised;
      }
      const float total = Total(totals), scale = total == 0 ? 0 : 1 / total;
      for (size_t at = 0; at < whole; at += kLanes) Store(values + at, Load(values + at) * scale);
      if (whole < columns) Store(values + whole, tail * scale, columns - whole);
    }
  });
}

// The largest or smallest of x[column] over each row's entries, and 0 for a row that has none.
void Extreme(Csr csr, const float* x, float* out, size_t width, bool max) {
  EachRow(csr, width, [&](size_t row, int32_t begin, int32_t end) {
    for (size_t at = 0; at < width; at += kLanes) {
      Vec best{};
      for (int32_t entry = begin; entry < end; entry++) {
        const Vec value = Load(x + size_t(csr.indexes[entry]) * width + at, width - at);
        best = entry == begin ? value : Select(max ? value > best : value < best, value, best);
      }
      Store(out + row * width + at, best, width - at);
    }
  });
}

// out[r] = the sum of amounts[column], or of 1, over r's entries, in the places where other[column] equals own[r].
// It counts the ties for an extreme and, on the transposed matrix, hands each its part of the gradient.
void MatchSum(Csr csr, const float* own, const float* other, const float* amounts, float* out, size_t width) {
  EachRow(csr, width, [&](size_t row, int32_t begin, int32_t end) {
    for (size_t at = 0; at < width; at += kLanes) {
      const Vec mine = Load(own + row * width + at, width - at);
      Vec sum{};
      for (int32_t entry = begin; entry < end; entry++) {
        const size_t from = size_t(csr.indexes[entry]) * width + at;
        sum += Select(Load(other + from, width - at) == mine, amounts ? Load(amounts + from, width - at) : Splat(1), Vec{});
      }
      Store(out + row * width + at, sum, width - at);
    }
  });
}
