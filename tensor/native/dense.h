// Element-wise operators, sums, copies and the optimiser's step.

template <class Function>
void MapEach(const float* x, float* out, size_t count, const Function& function) {
  ParallelRanges(count, 1, [&](size_t begin, size_t end) {
    for (size_t at = begin; at < end; at += kLanes) Store(out + at, function(Load(x + at, end - at)), end - at);
  });
}

// kLeakyRelu or kElu. Any other leaves `x` as it is.
INLINE Vec Activate(Unary op, Vec x, float alpha) {
  if (op == Unary::kLeakyRelu) return Select(x < 0, x * alpha + 0.0f, x);
  return op == Unary::kElu ? Select(x < 0, Exp(x) - 1, x) : x;
}

INLINE Vec ActivationGrad(Unary op, Vec grad, Vec output, float alpha) {
  if (op == Unary::kLeakyRelu) return Select(output > 0, grad, grad * alpha);
  return op == Unary::kElu ? Select(output > 0, grad, grad * (output + 1)) : grad;
}

void MapUnary(Unary op, const float* x, float* out, size_t count, float alpha) {
  switch (op) {
    case Unary::kLeakyRelu: return MapEach(x, out, count, [=](Vec v) { return Activate(Unary::kLeakyRelu, v, alpha); });
    case Unary::kElu: return MapEach(x, out, count, [](Vec v) { return Activate(Unary::kElu, v, 0); });
    case Unary::kSigmoid: return MapEach(x, out, count, [](Vec v) { return 1 / (1 + Exp(-v)); });
    case Unary::kTanh: return MapEach(x, out, count, [](Vec v) { return 2 / (1 + Exp(-2 * v)) - 1; });
    case Unary::kExp: return MapEach(x, out, count, [](Vec v) { return Exp(v); });
    case Unary::kLog: return MapEach(x, out, count, [](Vec v) { return Log(v); });
    case Unary::kSoftplus: return MapEach(x, out, count, [](Vec v) { return Select(v < 0, Vec{}, v) + LogOfOnePlus(Exp(Select(v < 0, v, -v))); });
    case Unary::kNeg: return MapEach(x, out, count, [](Vec v) { return -v; });
    case Unary::kSquare: return MapEach(x, out, count, [](Vec v) { return v * v; });
    case Unary::kSqrt: return MapEach(x, out, count, [](Vec v) { return Sqrt(v); });
    case Unary::kCount: return;
  }
}

template <class Function>
void ZipEach(Strided a, Strided b, float* out, size_t rows, size_t columns, const Function& function) {
  const auto run = [=](size_t row, size_t begin, size_t end) {
    const float *left = a.values + row * a.row, *right = b.values + row * b.row;
    float* to = out + row * columns;
    for (size_t at = begin; at < end; at += kLanes) {
      Store(to + at, function(a.column ? Load(left + at, end - at) : Splat(*left), b.column ? Load(right + at, end - at) : Splat(*right)), end - at);
    }
  };
  if (rows == 1) return ParallelRanges(columns, 1, [&](size_t begin, size_t end) { run(0, begin, end); });
  ParallelRanges(rows, columns, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; row++) run(row, 0, columns);
  });
}

// For a gradient, `a` is the gradient of the activation's output and `b` is that output.
void MapBinary(Binary op, Strided a, Strided b, float* out, size_t rows, size_t columns, float alpha) {
  switch (op) {
    case Binary::kAdd: return ZipEach(a, b, out, rows, columns, [](Vec x, Vec y) { return x + y; });
    case Binary::kSub: return ZipEach(a, b, out, rows, columns, [](Vec x, Vec y) { return x - y; });
    case Binary::kMul: return ZipEach(a, b, out, rows, columns, [](Vec x, Vec y) { return x * y; });
    case Binary::kDiv: return ZipEach(a, b, out, rows, columns, [](Vec x, Vec y) { return x / y; });
    case Binary::kLeakyReluGrad: return ZipEach(a, b, out, rows, columns, [=](Vec g, Vec y) { return ActivationGrad(Unary::kLeakyRelu, g, y, alpha); });
    case Binary::kEluGrad: return ZipEach(a, b, out, rows, columns, [](Vec g, Vec y) { return ActivationGrad(Unary::kElu, g, y, 0); });
    case Binary::kCount: return;
  }
}

// Sums [outer, middle, inner] over the middle.
void Sum(const float* x, float* out, size_t outer, size_t middle, size_t inner) {
  if (inner == 1) {
    return ParallelRanges(outer, middle, [=](size_t begin, size_t end) {
      for (size_t row = begin; row < end; row++) {
        Vec sum{};
        for (size_t at = 0; at < middle; at += kLanes) sum += Load(x + row * middle + at, middle - at);
        out[row] = Total(sum);
      }
    });
  }
  constexpr size_t kRun = 8 * kLanes;
  const size_t runs = CeilDiv(inner, kRun);
  ParallelRanges(outer * runs, middle * kRun, [=](size_t begin, size_t end) {
    for (size_t task = begin; task < end; task++) {
      const size_t row = task / runs, first = task % runs * kRun, length = Min(kRun, inner - first);
      Vec sums[8] = {};
      for (size_t at = 0; at < middle; at++) {
        const float* from = x + (row * middle + at) * inner + first;
#pragma GCC unroll 8
        for (size_t part = 0; part < 8; part++) {
          if (part * kLanes < length) sums[part] += Load(from + part * kLanes, length - part * kLanes);
        }
      }
      for (size_t part = 0; part * kLanes < length; part++) Store(out + row * inner + first + part * kLanes, sums[part], length - part * kLanes);
    }
  });
}

// Copies the start of each row, or of each picked row.
void CopyRows(const float* from, size_t from_row, const int32_t* picks, float* to, size_t to_row, size_t begin, size_t end, size_t columns) {
  for (size_t row = begin; row < end; row++) {
    if (picks && row + 8 < end) Prefetch(from + size_t(picks[row + 8]) * from_row, columns);
    const float* source = from + (picks ? size_t(picks[row]) : row) * from_row;
    for (size_t at = 0; at < columns; at += kLanes) Store(to + row * to_row + at, Load(source + at, columns - at), columns - at);
  }
}

void Copy(const float* from, size_t from_row, const int32_t* picks, float* to, size_t to_row, size_t rows, size_t columns) {
  ParallelRanges(rows, Max(columns, 8), [=](size_t begin, size_t end) { CopyRows(from, from_row, picks, to, to_row, begin, end, columns); });
}

// The same bits as `scramble` in core/random.ts.
INLINE BitVec Scramble(BitVec x) {
  x = (x ^ (x >> 16)) * 0x21f0aaadu;
  x = (x ^ (x >> 15)) * 0x735a2d97u;
  return x ^ (x >> 15);
}

// Drops element i where mix(key, i) is below the threshold, and scales the others. With `names`, a row's elements are
// counted as if it were the row of that number. With `picks`, the rows are those of `x` that it names.
void Dropout(const float* x, const int32_t* picks, const int32_t* names, float* out, size_t rows, size_t width, uint32_t key, uint32_t threshold, float scale) {
  BitVec lanes;
  for (size_t lane = 0; lane < kLanes; lane++) lanes[lane] = uint32_t(lane);
  const auto run = [=](const float* from, float* to, size_t count, uint32_t first) {
    BitVec counters = lanes + first;
    for (size_t at = 0; at < count; at += kLanes, counters += uint32_t(kLanes)) {
      const BitVec bits = Scramble(Scramble(counters ^ 0x9e3779b9u) + key);
      Store(to + at, Select(bits < threshold, Vec{}, Load(from + at, count - at) * scale), count - at);
    }
  };
  if (!names && !picks) return ParallelRanges(rows * width, 2, [=](size_t begin, size_t end) { run(x + begin, out + begin, end - begin, uint32_t(begin)); });
  ParallelRanges(rows, 2 * width, [=](size_t begin, size_t end) {
    for (size_t row = begin; row < end; row++) {
      if (picks && row + 8 < end) Prefetch(x + size_t(picks[row + 8]) * width, width);
      run(x + (picks ? size_t(picks[row]) : row) * width, out + row * width, width, (names ? uint32_t(names[row]) : uint32_t(row)) * uint32_t(width));
    }
  });
}

// AdamW on all rows, or on the picked ones, which are distinct. A row's two moments lie side by side.
void Adam(float* weights, float* moments, const float* grad, const int32_t* picks, size_t rows, size_t width, AdamStep step) {
  ParallelRanges(rows, 4 * width, [=](size_t begin, size_t end) {
    for (size_t row = begin; row < end; row++) {
      if (picks && row + 4 < end) {
        Prefetch(weights + size_t(picks[row + 4]) * width, width);
        Prefetch(moments + 2 * size_t(picks[row + 4]) * width, 2 * width);
      }
      const size_t own = picks ? size_t(picks[row]) : row;
      float *values = weights + own * width, *first = moments + 2 * own * width, *second = first + width;
      for (size_t at = 0; at < width; at += kLanes) {
        const size_t left = width - at;
        const Vec g = Load(grad + row * width + at, left);
        const Vec m = step.beta1 * Load(first + at, left) + (1 - step.beta1) * g;
        const Vec v = step.beta2 * Load(second + at, left) + (1 - step.beta2) * g * g;
        Store(first + at, m, left);
        Store(second + at, v, left);
        Store(values + at, (1 - step.decay) * Load(values + at, left) - step.rate * m / (Sqrt(v) + step.epsilon), left);
      }
    }
  });
}

// Adds each row's gradient and curvature to its bin in every column. A task has its own columns, so no two share a cell.
void Histogram(const uint8_t* bins, size_t columns, const int32_t* rows, size_t count, const float* gradients, const float* curvatures, double* out) {
  typedef double Cell __attribute__((vector_size(16), aligned(8)));
  const size_t tasks = count < 4096 ? 1 : 2 * CeilDiv(columns, 64), share = CeilDiv(columns, tasks);
  ParallelRanges(tasks, 32768, [=](size_t task, size_t) {
    const size_t first = Min(columns, task * share), end = Min(columns, first + share);
    for (size_t at = 0; at < count; at++) {
      const size_t row = size_t(rows[at]), ahead = size_t(rows[Min(at + 12, count - 1)]);
      __builtin_prefetch(bins + ahead * columns + first);
      __builtin_prefetch(bins + ahead * columns + end);
      __builtin_prefetch(gradients + ahead);
      __builtin_prefetch(curvatures + ahead);
      const Cell amounts = {gradients[row], curvatures[row]};
      const uint8_t* own = bins + row * columns;
      for (size_t column = first; column < end; column++) reinterpret_cast<Cell*>(out)[256 * column + own[column]] += amounts;
    }
  });
}
