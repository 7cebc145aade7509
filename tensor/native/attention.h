// Graph attention, with the sum taken before the projection: Σ α·(x W) = (Σ α·x) W for each head. A sampled block has several
// times as many sources as targets, so that saves most of the products. A tile of rows is summed and projected while it
// is in the cache, and the backward pass sums it again, so each pass reads a source from memory once.

constexpr float kAttentionSlope = 0.2f;

// Zeros. Like Node itself, it ends the process where there is no memory.
struct Scratch {
  float* const values;

  explicit Scratch(size_t count) : values(static_cast<float*>(calloc(count + 1, sizeof(float)))) {
    if (!values) abort();
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { free(values); }
};

void Transpose(const float* from, size_t rows, size_t columns, float* to) {
  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < columns; column++) to[column * rows + row] = from[row * columns + column];
  }
}

// out[i * stride + j] = the dot product of row i of `others` and `x[j]`. With eight sums under way, none waits for its last step.
template <size_t kOthers, size_t kSources>
INLINE void DotsWith(const float* const* x, const float* others, size_t width, float* out, size_t stride) {
  Vec sums[kOthers][kSources] = {};
  const auto add = [&](size_t at, size_t count) __attribute__((always_inline)) {
    Vec values[kSources];
#pragma GCC unroll 2
    for (size_t source = 0; source < kSources; source++) values[source] = Load(x[source] + at, count);
#pragma GCC unroll 4
    for (size_t each = 0; each < kOthers; each++) {
      const Vec other = Load(others + each * width + at, count);
#pragma GCC unroll 2
      for (size_t source = 0; source < kSources; source++) sums[each][source] += values[source] * other;
    }
  };
  size_t at = 0;
  for (; at + kLanes <= width; at += kLanes) add(at, kLanes);
  if (at < width) add(at, width - at);
#pragma GCC unroll 8
  for (size_t each = 0; each < kOthers * kSources; each++) out[each / kSources * stride + each % kSources] = Total(sums[each / kSources][each % kSources]);
}

// One thread's work on some rows, a tile at a time. What it has for a row's edges lies head after head, `room` apart.
struct Attender {
  const Attention& in;
  // [heads, inputs]
  const float* scorers;
  size_t room, tile_stride = in.heads * in.inputs + 16;
  Scratch logits{in.heads * room}, shares{in.heads * room}, weights{in.heads * room}, sums;

  static size_t TileRows(const Attention& in) { return Max(12, Min(96, 49152 / (in.heads * in.inputs) / 12 * 12)); }

  Attender(const Attention& given, const float* transposed_scorer, size_t begin, size_t end)
      : in(given), scorers(transposed_scorer), room(RoomFor(given.csr, begin, end)), sums(Min(end - begin, TileRows(given)) * tile_stride) {}

  static size_t RoomFor(Csr csr, size_t begin, size_t end) {
    size_t most = 0;
    for (size_t row = begin; row < end; row++) most = Max(most, size_t(csr.offsets[row + 1] - csr.offsets[row]));
    return CeilDiv(most, kLanes) * kLanes;
  }

  // The dot product of each of a row's sources with each head's row of `others`. They go in pairs, and `room` is even.
  void Dots(size_t row, const float* others, float* out, bool prefetches) const {
    const int32_t begin = in.csr.offsets[row], end = in.csr.offsets[row + 1], entries = in.csr.offsets[in.csr.rows];
    const auto source = [&](int32_t entry) { return in.x + size_t(in.csr.indexes[entry]) * in.inputs; };
    for (int32_t entry = begin; entry < end; entry += 2) {
      const int32_t next = entry + 1 < end ? entry + 1 : entry;
      if (prefetches && next < entries - kPrefetchAhead) Prefetch(source(entry + kPrefetchAhead), in.inputs), Prefetch(source(next + kPrefetchAhead), in.inputs);
      const float* const pair[] = {source(entry), source(next)};
      size_t head = 0;
      for (; head + 4 <= in.heads; head += 4) DotsWith<4, 2>(pair, others + head * in.inputs, in.inputs, out + head * room + (entry - begin), room);
      for (; head < in.heads; head++) DotsWith<1, 2>(pair, others + head * in.inputs, in.inputs, out + head * room + (entry - begin), room);
    }
  }

  // The sum of a row's sources, each times its amount.
  void Weigh(size_t row, const float* amounts, float* out) const {
    const Csr own{nullptr, in.csr.indexes + in.csr.offsets[row], 1};
    SumColumns(own, 0, in.csr.offsets[row + 1] - in.csr.offsets[row], {amounts, nullptr, 1}, in.x, in.inputs, 1, out, 0, in.inputs);
  }

  // Finds a row's logits, their softmax, and the weights that dropout leaves; and writes each head's sum to `out`.
  void Attend(size_t row, float* out) const {
    const size_t first = in.csr.offsets[row], degree = in.csr.offsets[row + 1] - first;
    Dots(row, scorers, logits.values, true);
    for (size_t head = 0; head < in.heads; head++) {
      float *logit = logits.values + head * room, *share = shares.values + head * room, *weight = weights.values + head * room;
      float top = -__builtin_inff(), total = 0;
      for (size_t at = 0; at < degree; at++) {
        const float score = logit[at] + in.target_scores[row * in.heads + head], leaked = score * kAttentionSlope;
        logit[at] = score > leaked ? score : leaked;
        top = logit[at] > top ? logit[at] : top;
      }
      for (size_t at = 0; at < degree; at += kLanes) Store(share + at, Exp(Load(logit + at) - top));
      for (size_t at = 0; at < degree; at++) total += share[at];
      for (size_t at = 0; at < degree; at += kLanes) {
        const Vec part = Load(share + at) / total;
        Store(share + at, part), Store(weight + at, part);
      }
      if (in.kept) for (size_t at = 0; at < degree; at++) weight[at] *= in.kept[(first + at) * in.heads + head];
      Weigh(row, weight, out + head * in.inputs);
    }
  }
};

void Attend(const Attention& in, float* out) {
  const size_t outputs = in.heads * in.share, tile = Attender::TileRows(in);
  const Scratch scorers(in.heads * in.inputs);
  Transpose(in.scorer, in.inputs, in.heads, scorers.values);
  const size_t tiles = CeilDiv(in.csr.rows, tile), parts = Min(tiles, Max(kMaxParts, tiles / 4));
  ParallelRanges(parts, 32768, [&](size_t part, size_t) {
    const size_t begin = tiles * part / parts * tile, end = Min(in.csr.rows, tiles * (part + 1) / parts * tile);
    const Attender own(in, scorers.values, begin, end);
    for (size_t first = begin; first < end; first += tile) {
      const size_t rows = Min(tile, end - first);
      for (size_t row = 0; row < rows; row++) own.Attend(first + row, own.sums.values + row * own.tile_stride);
      for (size_t head = 0; head < in.heads; head++) {
        Multiply({own.sums.values + head * in.inputs, own.tile_stride, 1}, {in.weight + head * in.share, outputs, 1},
                 {out + first * outputs + head * in.share, outputs}, rows, in.share, in.inputs);
      }
    }
  });
}

void AttendGrad(const Attention& in, const float* grad, const AttentionGradients& out) {
  const size_t outputs = in.heads * in.share, tile = Attender::TileRows(in), weight_size = in.inputs * outputs, scorer_size = in.heads * in.inputs;
  // The parts depend on the rows alone, so the sums have the same bits at any number of threads.
  const size_t tiles = CeilDiv(in.csr.rows, tile), parts = Min(kMaxParts, tiles);
  const Scratch scorers(scorer_size), flipped(weight_size), weight_parts(parts * weight_size), scorer_parts(parts * scorer_size);
  Transpose(in.scorer, in.inputs, in.heads, scorers.values);
  Transpose(in.weight, in.inputs, outputs, flipped.values);
  ParallelRanges(parts, 32768, [&](size_t part, size_t) {
    const size_t begin = tiles * part / parts * tile, end = Min(in.csr.rows, tiles * (part + 1) / parts * tile);
    const Attender own(in, scorers.values, begin, end);
    const Scratch sum_grads(Min(end - begin, tile) * own.tile_stride), slopes(in.heads * own.room), pull(in.inputs);
    for (size_t first = begin; first < end; first += tile) {
      const size_t rows = Min(tile, end - first);
      for (size_t head = 0; head < in.heads; head++) {
        Multiply({grad + first * outputs + head * in.share, outputs, 1}, {flipped.values + head * in.share * in.inputs, in.inputs, 1},
                 {sum_grads.values + head * in.inputs, own.tile_stride}, rows, in.inputs, in.share);
      }
      for (size_t row = first; row < first + rows; row++) {
        const size_t entry = in.csr.offsets[row], degree = in.csr.offsets[row + 1] - entry;
        own.Attend(row, own.sums.values + (row - first) * own.tile_stride);
        own.Dots(row, sum_grads.values + (row - first) * own.tile_stride, slopes.values, false);
        for (size_t head = 0; head < in.heads; head++) {
          const float *logit = own.logits.values + head * own.room, *share = own.shares.values + head * own.room, *weight = own.weights.values + head * own.room;
          float* slope = slopes.values + head * own.room;
          float expected = 0, total = 0;
          for (size_t at = 0; at < degree; at++) expected += weight[at] * slope[at];
          for (size_t at = 0; at < degree; at++) {
            slope[at] = (weight[at] * slope[at] - share[at] * expected) * (kAttentionSlope + (1 - kAttentionSlope) * float(logit[at] > 0));
            total += slope[at];
            out.edge_weights[(entry + at) * in.heads + head] = weight[at];
            out.edge_scores[(entry + at) * in.heads + head] = slope[at];
          }
          out.target_scores[row * in.heads + head] = total;
          own.Weigh(row, slope, pull.values);
          float* scorer = scorer_parts.values + part * scorer_size + head * in.inputs;
          for (size_t at = 0; at < in.inputs; at += kLanes) Store(scorer + at, Load(scorer + at, in.inputs - at) + Load(pull.values + at, in.inputs - at), in.inputs - at);
        }
      }
      for (size_t head = 0; head < in.heads; head++) {
        Multiply({own.sums.values + head * in.inputs, 1, own.tile_stride}, {grad + first * outputs + head * in.share, outputs, 1},
                 {weight_parts.values + part * weight_size + head * in.share, outputs, true}, in.inputs, in.share, rows);
      }
    }
  });
  Sum(weight_parts.values, out.weight, 1, parts, weight_size);
  Sum(scorer_parts.values, scorers.values, 1, parts, scorer_size);
  Transpose(scorers.values, in.heads, in.inputs, out.scorer);
}
