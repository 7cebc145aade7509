// out = a b. A tile of kTileRows x 2 vectors stays in registers while it runs along k, and b is packed into panels
// that are read in order. Each element is summed in the order of k, so a row's result does not depend on its batch.

constexpr size_t kTileRows = kLanes == 16 ? 12 : 6;
constexpr size_t kTileColumns = 2 * kLanes;
constexpr size_t kBlockRows = 384, kBlockColumns = 128, kBlockDepth = 256;
// A weight gradient is small and deep. It is cut along k, into this many parts at most, to give the threads work.
constexpr size_t kMaxParts = 16;

template <size_t kVectors>
INLINE void Tile(Strided a, size_t rows, const float* panel, size_t depth, float* out, size_t stride, size_t columns, bool add) {
  Vec sums[kTileRows][kVectors];
  const float* from[kTileRows];
#pragma GCC unroll 12
  for (size_t row = 0; row < kTileRows; row++) {
    // Rows past the end repeat the last one, and are not stored.
    from[row] = a.values + Min(row, rows - 1) * a.row;
    for (size_t part = 0; part < kVectors; part++) sums[row][part] = Vec{};
  }
#pragma GCC unroll 2
  for (size_t k = 0, at = 0; k < depth; k++, at += a.column, panel += kTileColumns) {
    Vec b[kVectors];
    for (size_t part = 0; part < kVectors; part++) b[part] = Load(panel + part * kLanes);
#pragma GCC unroll 12
    for (size_t row = 0; row < kTileRows; row++) {
      const Vec value = Splat(from[row][at]);
      for (size_t part = 0; part < kVectors; part++) sums[row][part] += value * b[part];
    }
  }
#pragma GCC unroll 12
  for (size_t row = 0; row < kTileRows; row++) {
    if (row >= rows) break;
#pragma GCC unroll 2
    for (size_t part = 0; part < kVectors; part++) {
      float* to = out + row * stride + part * kLanes;
      const size_t count = columns - part * kLanes;
      Store(to, add ? sums[row][part] + Load(to, count) : sums[row][part], count);
    }
  }
}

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
  for (size_t column = 0; column < CeilDiv(columns, kLanes) * kLanes; column++) {
    float* to = panels + column / kTileColumns * depth * kTileColumns + column % kTileColumns;
    for (size_t k = 0; k < depth; k++) to[k * kTileColumns] = column < columns ? b.values[k * b.row + column * b.column] : 0;
  }
}

void MultiplyBlock(Strided a, Strided b, float* out, size_t stride, size_t rows, size_t columns, size_t depth) {
  alignas(64) float panels[kBlockDepth * kBlockColumns];
  // Each step along a transposed `a` is a new cache line, so fewer steps are taken at a time.
  const size_t block = a.column == 1 ? kBlockDepth : 64;
  for (size_t start = 0; start < depth; start += block) {
    const size_t length = Min(block, depth - start);
    PackPanels({b.values + start * b.row, b.row, b.column}, length, columns, panels);
    for (size_t row = 0; row < rows; row += kTileRows) {
      const Strided tile{a.values + row * a.row + start * a.column, a.row, a.column};
      for (size_t column = 0; column < columns; column += kTileColumns) {
        float* to = out + row * stride + column;
        const size_t left = columns - column;
        if (left > kLanes) Tile<2>(tile, rows - row, panels + column * length, length, to, stride, left, start > 0);
        else Tile<1>(tile, rows - row, panels + column * length, length, to, stride, left, start > 0);
      }
    }
  }
}

void Matmul(Strided a, Strided b, float* out, size_t m, size_t n, size_t k) {
  if (m == 0 || n == 0) return;
  if (k == 0) return void(__builtin_memset(out, 0, m * n * sizeof(float)));
  const size_t block_rows = a.column == 1 && m < 4 * kBlockRows ? kBlockRows / 4 : kBlockRows;
  const size_t down = CeilDiv(m, block_rows), across = CeilDiv(n, kBlockColumns);
  size_t parts = a.column == 1 || down * across >= kMaxParts ? 1 : Min(kMaxParts, CeilDiv(k, 256));
  float* partial = parts > 1 ? static_cast<float*>(malloc(parts * m * n * sizeof(float))) : nullptr;
  if (!partial) parts = 1;
  ParallelRanges(down * across * parts, Min(m, block_rows) * Min(n, kBlockColumns) * k / parts / 8, [&](size_t begin, size_t end) {
    for (size_t task = begin; task < end; task++) {
      const size_t column = task % across * kBlockColumns, row = task / across % down * block_rows, part = task / across / down;
      const size_t from = k * part / parts, to = k * (part + 1) / parts;
      MultiplyBlock({a.values + row * a.row + from * a.column, a.row, a.column},
                    {b.values + from * b.row + column * b.column, b.row, b.column},
                    (partial ? partial + part * m * n : out) + row * n + column, n,
                    Min(block_rows, m - row), Min(kBlockColumns, n - column), to - from);
    }
  });
  if (partial) Sum(partial, out, 1, parts, m * n);
  free(partial);
}
