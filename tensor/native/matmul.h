// out = a b. A tile of kTileRows x kTileVectors vectors stays in registers while it runs along k, and b is packed into panels
// that are read in order. Each element is summed in the order of k, so a row's result does not depend on its batch.

// AVX-512 and NEON have 32 registers, and the others 16.
#if defined(__aarch64__)
constexpr size_t kTileRows = 6, kTileVectors = 4;
#else
constexpr size_t kTileRows = kLanes == 16 ? 12 : 6, kTileVectors = 2;
#endif
constexpr size_t kTileColumns = kTileVectors * kLanes;
constexpr size_t kBlockRows = 384, kBlockColumns = 128, kBlockDepth = 256;
// A weight gradient is small and deep. It is cut along k, into this many parts at most, to give the threads work.
constexpr size_t kMaxParts = 16;

// Where a product goes. With `adds`, it is added to what is there. Then `bias`, a row, and `plus`, which lies as the
// product does, are added in turn.
struct Product {
  float* values;
  size_t stride;
  bool adds = false;
  const float *bias = nullptr, *plus = nullptr;

  Product From(size_t row, size_t column) const {
    return {values + row * stride + column, stride, adds, bias ? bias + column : nullptr, plus ? plus + row * stride + column : nullptr};
  }
};

template <size_t kRows, size_t kVectors>
INLINE void Tile(Strided a, size_t rows, const float* b, size_t b_row, size_t depth, Product out, size_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) return Tile<kRows, kVectors - 1>(a, rows, b, b_row, depth, out, columns);
  }
  Vec sums[kRows][kVectors];
  const float* from[kRows];
#pragma GCC unroll 12
  for (size_t row = 0; row < kRows; row++) {
    // Rows past the end repeat the last one, and are not stored.
    from[row] = a.values + Min(row, rows - 1) * a.row;
#pragma GCC unroll 4
    for (size_t part = 0; part < kVectors; part++) sums[row][part] = Vec{};
  }
#pragma GCC unroll 2
  for (size_t k = 0, at = 0; k < depth; k++, at += a.column, b += b_row) {
    Vec across[kVectors];
#pragma GCC unroll 4
    for (size_t part = 0; part < kVectors; part++) across[part] = Load(b + part * kLanes);
#pragma GCC unroll 12
    for (size_t row = 0; row < kRows; row++) {
      const Vec value = Splat(from[row][at]);
#pragma GCC unroll 4
      for (size_t part = 0; part < kVectors; part++) sums[row][part] += value * across[part];
    }
  }
#pragma GCC unroll 12
  for (size_t row = 0; row < kRows; row++) {
    if (row >= rows) break;
#pragma GCC unroll 4
    for (size_t part = 0; part < kVectors; part++) {
      float* to = out.values + row * out.stride + part * kLanes;
      const size_t count = part + 1 < kVectors ? kLanes : columns - part * kLanes;
      Store(to, out.adds ? sums[row][part] + Load(to, count) : sums[row][part], count);
    }
  }
}

// Adds the bias and the other term to rows that are still in the cache.
void Finish(Product out, size_t rows, size_t columns) {
  for (size_t row = 0; row < rows && (out.bias || out.plus); row++) {
    for (size_t column = 0; column < columns; column += kLanes) {
      const size_t at = row * out.stride + column, count = columns - column;
      Vec value = Load(out.values + at, count);
      if (out.bias) value += Load(out.bias + column, count);
      if (out.plus) value += Load(out.plus + at, count);
      Store(out.values + at, value, count);
    }
  }
}

// Rows that are an odd number of cache lines apart do not evict one another, so a product reads them where they lie.
INLINE size_t OddLines(size_t floats) { return (CeilDiv(floats, 16) | 1) * 16; }

// Four rows of four floats become the columns of `to`.
INLINE void TransposeFour(const float* from, size_t from_row, float* to, size_t to_row) {
  typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
  const auto row = [=](size_t at) { return *reinterpret_cast<const Four*>(from + at * from_row); };
  const auto lows = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto highs = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  const Four even_lows = lows(row(0), row(2)), odd_lows = lows(row(1), row(3));
  const Four even_highs = highs(row(0), row(2)), odd_highs = highs(row(1), row(3));
  *reinterpret_cast<Four*>(to) = lows(even_lows, odd_lows);
  *reinterpret_cast<Four*>(to + to_row) = highs(even_lows, odd_lows);
  *reinterpret_cast<Four*>(to + 2 * to_row) = lows(even_highs, odd_highs);
  *reinterpret_cast<Four*>(to + 3 * to_row) = highs(even_highs, odd_highs);
}

// One of the strides of `b` is 1.
void PackPanels(Strided b, size_t depth, size_t columns, float* panels) {
  if (b.column == 1) {
    for (size_t k = 0; k < depth; k++) {
      for (size_t column = 0; column < columns; column += kLanes) {
        float* to = panels + (column / kTileColumns * depth + k) * kTileColumns + column % kTileColumns;
        Store(to, Load(b.values + k * b.row + column, columns - column));
      }
    }
    return;
  }
  for (size_t column = 0; column < CeilDiv(columns, kLanes) * kLanes; column += 4) {
    const float* from = b.values + column * b.column;
    float* to = panels + column / kTileColumns * depth * kTileColumns + column % kTileColumns;
    size_t k = 0;
    for (; column + 4 <= columns && k + 4 <= depth; k += 4) TransposeFour(from + k, b.column, to + k * kTileColumns, kTileColumns);
    for (; k < depth; k++) {
      for (size_t at = 0; at < 4; at++) to[k * kTileColumns + at] = column + at < columns ? from[at * b.column + k] : 0;
    }
  }
}

// At most kBlockColumns by kBlockDepth of b. One of the strides of `a` is 1.
__attribute__((noinline)) void MultiplyPacked(Strided a, Strided b, Product out, size_t rows, size_t columns, size_t depth) {
  constexpr size_t kPackedRow = (kTileRows + kLanes - 1) / kLanes * kLanes;
  alignas(64) float panels[kBlockDepth * kBlockColumns], packed[kBlockDepth * kPackedRow];
  const bool is_in_place = b.column == 1 && b.row == OddLines(b.row) && columns % kLanes == 0;
  if (!is_in_place) PackPanels(b, depth, columns, panels);
  for (size_t row = 0; row < rows; row += kTileRows) {
    Strided tile{a.values + row * a.row, a.row, a.column};
    // Each step along a transposed `a` is a new cache line, and those lines would evict one another.
    if (a.row == 1 && a.column > kPackedRow && a.column != OddLines(a.column) && columns > kTileColumns) {
      for (size_t k = 0; k < depth; k++) {
        for (size_t at = 0; at < kPackedRow && row + at < rows; at += kLanes) Store(packed + k * kPackedRow + at, Load(tile.values + k * a.column + at, rows - row - at));
      }
      tile = {packed, 1, kPackedRow};
    }
    for (size_t column = 0; column < columns; column += kTileColumns) {
      const float* panel = is_in_place ? b.values + column : panels + column * depth;
      const size_t panel_row = is_in_place ? b.row : kTileColumns;
      const Product to = out.From(row, column);
      // A whole tile has code of its own for each layout of `a`, with no test for an edge.
      if (row + kTileRows > rows || column + kTileColumns > columns) Tile<kTileRows, kTileVectors>(tile, rows - row, panel, panel_row, depth, to, columns - column);
      else if (tile.column == 1) Tile<kTileRows, kTileVectors>({tile.values, tile.row, 1}, kTileRows, panel, panel_row, depth, to, kTileColumns);
      else Tile<kTileRows, kTileVectors>({tile.values, 1, tile.column}, kTileRows, panel, panel_row, depth, to, kTileColumns);
    }
    Finish(out.From(row, 0), Min(kTileRows, rows - row), columns);
  }
}

// For so few rows that packing b would cost more than the product. `columns` are a whole number of vectors.
__attribute__((noinline)) void MultiplyFew(Strided a, Strided b, Product out, size_t rows, size_t columns, size_t depth) {
  for (size_t row = 0; row < rows; row += 2) {
    for (size_t column = 0; column < columns; column += 4 * kLanes) {
      Tile<2, 4>({a.values + row * a.row, a.row, a.column}, rows - row, b.values + column, b.row, depth, out.From(row, column), columns - column);
    }
  }
  Finish(out, rows, columns);
}

// A product of any size, on this thread. `depth` is not 0.
void Multiply(Strided a, Strided b, Product out, size_t rows, size_t columns, size_t depth) {
  for (size_t column = 0; column < columns; column += kBlockColumns) {
    const size_t width = Min(kBlockColumns, columns - column);
    const auto multiply = rows <= 6 && b.column == 1 && width % kLanes == 0 ? MultiplyFew : MultiplyPacked;
    for (size_t start = 0; start < depth; start += kBlockDepth) {
      Product part = out.From(0, column);
      part.adds |= start > 0;
      if (start + kBlockDepth < depth) part.bias = part.plus = nullptr;
      multiply({a.values + start * a.column, a.row, a.column}, {b.values + start * b.row + column * b.column, b.row, b.column}, part, rows, width,
               Min(kBlockDepth, depth - start));
    }
  }
}

void Affine(Strided a, Strided b, const float* bias, const float* plus, float* out, size_t m, size_t n, size_t k) {
  if (m == 0 || n == 0) return;
  const Product whole{out, n, false, bias, plus};
  if (k == 0) return __builtin_memset(out, 0, m * n * sizeof(float)), Finish(whole, m, n);
  const size_t block_rows = a.column == 1 && m < 4 * kBlockRows ? kBlockRows / 4 : kBlockRows;
  const size_t down = CeilDiv(m, block_rows), across = CeilDiv(n, kBlockColumns);
  const size_t parts = a.column == 1 || down * across >= kMaxParts ? 1 : Min(kMaxParts, CeilDiv(k, 256));
  const Scratch<> scratch(parts > 1 ? parts * m * n : 0);
  float* const partial = parts > 1 ? scratch.values : nullptr;
  ParallelRanges(down * across * parts, Min(m, block_rows) * Min(n, kBlockColumns) * k / parts / 8, [&](size_t begin, size_t end) {
    for (size_t task = begin; task < end; task++) {
      const size_t column = task % across * kBlockColumns, row = task / across % down * block_rows, part = task / across / down;
      const size_t from = k * part / parts, to = k * (part + 1) / parts;
      Multiply({a.values + row * a.row + from * a.column, a.row, a.column}, {b.values + from * b.row + column * b.column, b.row, b.column},
               (partial ? Product{partial + part * m * n, n} : whole).From(row, column), Min(block_rows, m - row), Min(kBlockColumns, n - column), to - from);
    }
  });
  if (partial) Sum(partial, out, 1, parts, m * n), Finish(whole, m, n);
}
