// A whole layer of GraphSAGE or GAT, and its gradients. The sum is taken before the projection: Σ α·(x W) = (Σ α·x) W for
// each head. A sampled block has several times as many sources as targets, so that saves most of the products. A tile of
// targets is gathered, summed, projected and activated while it is in the cache.

// A matrix that is laid out once for the products of every tile.
struct Operand {
  const size_t stride;
  const Scratch<> scratch;

  Operand(Strided from, size_t rows, size_t columns) : stride(OddLines(columns)), scratch(rows * stride) {
    if (from.column == 1) CopyRows(from.values, from.row, nullptr, scratch.values, stride, 0, rows, columns);
    else for (size_t column = 0; column < columns; column++) {
      for (size_t row = 0; row < rows; row++) scratch.values[row * stride + column] = from.values[row * from.row + column * from.column];
    }
  }

  Strided From(size_t row, size_t column) const { return {scratch.values + row * stride + column, stride, 1}; }
};

// What all the tiles of a call share.
struct Layer {
  const Convolution& in;
  const size_t outputs = in.heads * in.share, padded = PaddedHeads(in.heads);
  // A tile's row holds a target and then each head's sum. The gradient of its outputs has a tile of its own.
  const size_t stride = OddLines((1 + in.heads) * in.inputs), grad_stride = OddLines(outputs);
  const Scratch<> scorers{2 * in.heads * in.inputs};

  explicit Layer(const Convolution& given) : in(given) {
    if (in.source) FoldScorers(in, scorers.values);
  }

  int32_t NameOf(size_t column) const { return in.rows ? in.rows[column] : int32_t(column); }
};

// One of `parts` even parts of the targets, which a thread takes a tile at a time.
struct Part {
  const Layer& layer;
  const Convolution& in = layer.in;
  const size_t begin, end, start = in.csr.offsets[begin];
  // The rows of `x` that it reads: each target's own, and then its sources'.
  const Scratch<int32_t> names{PlaceOf(end)};
  size_t prefetched = 0;
  // The floats that any one target's edges need.
  size_t room = 0;

  Part(const Layer& given, size_t part, size_t parts) : layer(given), begin(Cut(part, parts)), end(Cut(part + 1, parts)) {
    int32_t* name = names.values;
    for (size_t row = begin; row < end; row++) {
      const size_t first = in.csr.offsets[row], last = in.csr.offsets[row + 1];
      *name++ = layer.NameOf(row);
      for (size_t entry = first; entry < last; entry++) *name++ = layer.NameOf(in.csr.indexes[entry]);
      if (in.source) room = Max(room, CeilDiv((last - first + 2) * layer.padded, 16) * 16);
    }
  }

  size_t Cut(size_t part, size_t parts) const { return Min(in.csr.rows, CeilDiv(in.csr.rows, kTileRows) * part / parts * kTileRows); }
  size_t PlaceOf(size_t row) const { return row - begin + in.csr.offsets[row] - start; }

  // Calls body(first, rows) for even tiles of at most `most` rows.
  template <class Body>
  void EachTile(size_t most, const Body& body) const {
    for (size_t first = begin, rows; first < end; first += rows) {
      rows = Min(end - first, CeilDiv(end - first, CeilDiv(end - first, most) * kTileRows) * kTileRows);
      body(first, rows);
    }
  }

  // Calls body(row within the tile, its first entry, the target, its sources), and asks for the rows that follow.
  template <class Body>
  void EachTarget(size_t first, size_t rows, const Body& body) {
    for (size_t row = 0; row < rows; row++) {
      const size_t place = PlaceOf(first + row), next = PlaceOf(first + row + 1);
      const size_t stop = Min(PlaceOf(end), Min(next + kPrefetchAhead, place + 64));
      for (prefetched = Max(prefetched, place); prefetched < stop; prefetched++) Prefetch(in.x + size_t(names.values[prefetched]) * in.inputs, in.inputs);
      body(row, in.csr.offsets[first + row], Sources{in, names.values + place, 1}, Sources{in, names.values + place + 1, next - place - 1});
    }
  }

  // The gradient of a tile's outputs before the activation.
  void Unactivate(size_t first, size_t rows, const float* grad, const float* output, float* out) const {
    const size_t outputs = layer.outputs;
    const Unary activation = in.activation;
    for (size_t from = first * outputs, end = from + rows * outputs; from < end; from += outputs, out += layer.grad_stride) {
      for (size_t at = 0; at < outputs; at += kLanes) {
        Store(out + at, ActivationGrad(activation, Load(grad + from + at, outputs - at), Load(output + from + at, outputs - at), 0));
      }
    }
  }
};

void Convolve(const Convolution& in, float* trace, float* out) {
  constexpr size_t kRows = 24;
  const Layer layer(in);
  const size_t outputs = layer.outputs, stride = layer.stride, parts = CeilDiv(in.csr.rows, (in.csr.rows < 1024 ? 1 : 3) * kRows);
  const Operand self({in.self, outputs, 1}, in.inputs, outputs), weight({in.weight, outputs, 1}, in.inputs, outputs);
  const bool keeps_means = trace && !in.source;
  ParallelRanges(parts, 32768, [&](size_t index, size_t) {
    Part part(layer, index, parts);
    const Scratch<> tile(kRows * stride), edges(4 * part.room, true);
    float *scores = edges.values, *target_score = scores + part.room, *weights = target_score + part.room, *shares = weights + part.room;
    part.EachTile(kRows, [&](size_t first, size_t rows) {
      float* const sums = keeps_means ? trace + first * in.inputs : tile.values + in.inputs;
      const size_t sums_stride = keeps_means ? in.inputs : stride;
      part.EachTarget(first, rows, [&](size_t row, size_t entry, const Sources& target, const Sources& sources) {
        float* sum = sums + row * sums_stride;
        CopyRows(in.x, in.inputs, target.names, tile.values + row * stride, 0, 0, 1, in.inputs);
        if (!in.source) return SumColumns({nullptr, sources.names, 1}, 0, sources.count, {}, in.x, in.inputs, 1.0f / float(Max(1, sources.count)), sum, 0, in.inputs);
        if (trace) shares = trace + entry * layer.padded;
        target.Dots(layer.scorers.values + in.heads * in.inputs, target_score);
        sources.Dots(layer.scorers.values, scores);
        sources.Soften(scores, target_score, weights, shares);
        sources.Thin(shares, entry, weights);
        sources.Weigh(weights, sum);
      });
      Product result{out + first * outputs, outputs};
      for (size_t head = 0; head < in.heads; head++) {
        Multiply({sums + head * in.inputs, sums_stride, 1}, weight.From(0, head * in.share), result.From(0, head * in.share), rows, in.share, in.inputs);
      }
      result.adds = true;
      Multiply({tile.values, stride, 1}, self.From(0, 0), result, rows, outputs, in.inputs);
      for (float* row = result.values; row < result.values + rows * outputs; row += outputs) {
        for (size_t at = 0; at < outputs; at += kLanes) Store(row + at, Activate(in.activation, Load(row + at, outputs - at) + Load(in.bias + at, outputs - at), 0), outputs - at);
      }
    });
  });
}

// A backward tile is larger, since its rows are the depth of the products that give the weights' gradients.
constexpr size_t kGradRows = 96;

// The gradient of each head's sum, for some targets. `flipped` is the weight, transposed.
void PullOnSums(const Layer& layer, const float* grad, const Operand& flipped, Product out, size_t rows) {
  const Convolution& in = layer.in;
  for (size_t head = 0; head < in.heads; head++) {
    Multiply({grad + head * in.share, layer.grad_stride, 1}, flipped.From(head * in.share, 0), out.From(0, head * in.inputs), rows, in.inputs, in.share);
  }
}

void ConvolveGrad(const Convolution& in, const float* trace, const float* output, const float* grad, const ConvolutionGradients& out) {
  const Layer layer(in);
  const size_t outputs = layer.outputs, stride = layer.stride, size = in.inputs * outputs, scorer_size = in.heads * in.inputs;
  // The parts depend on the rows alone, so the sums have the same bits at any number of threads.
  const size_t parts = Min(kMaxParts, CeilDiv(in.csr.rows, 128));
  const Scratch<> of_selves(parts * size), of_weights(parts * size), of_biases(parts * outputs, true), of_scorers((parts + 1) * 2 * scorer_size, true);
  const Operand flipped({in.weight, 1, outputs}, outputs, in.source ? in.inputs : 0);
  ParallelRanges(parts, 32768, [&](size_t index, size_t) {
    Part part(layer, index, parts);
    const Scratch<> tile(kGradRows * stride), inner(kGradRows * layer.grad_stride), edges(2 * part.room, true), of_targets(kGradRows * layer.padded);
    float *weights = edges.values, *slopes = weights + part.room;
    float *of_bias = of_biases.values + index * outputs, *of_scorer = of_scorers.values + (index + 1) * 2 * scorer_size;
    part.EachTile(kGradRows, [&](size_t first, size_t rows) {
      const bool adds = first > part.begin;
      CopyRows(in.x + (in.rows ? 0 : first * in.inputs), in.inputs, in.rows ? in.rows + first : nullptr, tile.values, stride, 0, rows, in.inputs);
      part.Unactivate(first, rows, grad, output, inner.values);
      for (size_t at = 0; at < outputs; at += kLanes) {
        Vec sum = Load(of_bias + at, outputs - at);
        for (size_t row = 0; row < rows; row++) sum += Load(inner.values + row * layer.grad_stride + at);
        Store(of_bias + at, sum, outputs - at);
      }
      if (in.source) {
        PullOnSums(layer, inner.values, flipped, {tile.values + in.inputs, stride}, rows);
        // Each sum is made again, over its own gradient: to keep it would cost more, since the sources are read anyway.
        part.EachTarget(first, rows, [&](size_t row, size_t entry, const Sources&, const Sources& sources) {
          float* sum = tile.values + row * stride + in.inputs;
          sources.Thin(trace + entry * layer.padded, entry, weights);
          sources.Dots(sum, slopes);
          sources.Weigh(weights, sum);
          sources.SoftenGrad(trace + entry * layer.padded, weights, slopes, of_targets.values + row * layer.padded);
          sources.Weigh<true>(slopes, of_scorer);
        });
        Multiply({of_targets.values, 1, layer.padded}, {tile.values, stride, 1}, {of_scorer + scorer_size, in.inputs, true}, in.heads, in.inputs, rows);
      }
      for (size_t head = 0; head < in.heads; head++) {
        const Strided sums = in.source ? Strided{tile.values + (1 + head) * in.inputs, 1, stride} : Strided{trace + first * in.inputs, 1, in.inputs};
        Multiply(sums, {inner.values + head * in.share, layer.grad_stride, 1}, {of_weights.values + index * size + head * in.share, outputs, adds}, in.inputs, in.share, rows);
      }
      Multiply({tile.values, 1, stride}, {inner.values, layer.grad_stride, 1}, {of_selves.values + index * size, outputs, adds}, in.inputs, outputs, rows);
    });
  });
  Sum(of_selves.values, out.self, 1, parts, size);
  Sum(of_weights.values, out.weight, 1, parts, size);
  Sum(of_biases.values, out.bias, 1, parts, outputs);
  if (!in.source) return;
  Sum(of_scorers.values + 2 * scorer_size, of_scorers.values, 1, parts, 2 * scorer_size);
  UnfoldScorers(in, of_scorers.values, out);
}

// The gradient is taken back through the weights once for a target, and not for each of the many more sources. A row of
// `x` then gets a weighted sum of those pulls and of the scorers.
void ConvolveInputGrad(const Convolution& in, const float* trace, const float* output, const float* grad, float* out, size_t x_rows) {
  const Layer layer(in);
  const size_t heads = in.heads, padded = layer.padded, stride = (1 + heads) * in.inputs, parts = CeilDiv(in.csr.rows, kGradRows / 2);
  const size_t entries = in.csr.offsets[in.csr.rows], scored = in.source ? heads : 0, first_scorer = in.csr.rows * (1 + heads);
  const Scratch<> pulls((first_scorer + 2 * scored) * in.inputs), weights(entries * padded), slopes(entries * padded), of_targets(in.csr.rows * padded);
  const Operand flipped({in.weight, 1, layer.outputs}, layer.outputs, in.inputs), flipped_self({in.self, 1, layer.outputs}, layer.outputs, in.inputs);
  __builtin_memcpy(pulls.values + first_scorer * in.inputs, layer.scorers.values, 2 * scored * in.inputs * sizeof(float));
  ParallelRanges(parts, 32768, [&](size_t index, size_t) {
    Part part(layer, index, parts);
    const size_t first = part.begin, rows = part.end - first;
    const Scratch<> inner(rows * layer.grad_stride), own_slopes(part.room, true);
    float* tile = pulls.values + first * stride;
    part.Unactivate(first, rows, grad, output, inner.values);
    Multiply({inner.values, layer.grad_stride, 1}, flipped_self.From(0, 0), {tile, stride}, rows, in.inputs, layer.outputs);
    PullOnSums(layer, inner.values, flipped, {tile + in.inputs, stride}, rows);
    if (!in.source) return;
    part.EachTarget(first, rows, [&](size_t row, size_t entry, const Sources&, const Sources& sources) {
      sources.Thin(trace + entry * padded, entry, weights.values + entry * padded);
      sources.Dots(tile + row * stride + in.inputs, own_slopes.values);
      sources.SoftenGrad(trace + entry * padded, weights.values + entry * padded, own_slopes.values, of_targets.values + (first + row) * padded);
      __builtin_memcpy(slopes.values + entry * padded, own_slopes.values, sources.count * padded * sizeof(float));
    });
  });

  // A counting sort of the terms by their row of `x`.
  const size_t terms = in.csr.rows * (1 + scored) + entries * (heads + scored);
  const Scratch<int32_t> starts(x_rows + 2, true), pulled(terms);
  const Scratch<> amounts(terms);
  for (size_t row = 0; row < in.csr.rows; row++) starts.values[layer.NameOf(row) + 2] += 1 + scored;
  for (size_t entry = 0; entry < entries; entry++) starts.values[layer.NameOf(in.csr.indexes[entry]) + 2] += heads + scored;
  for (size_t row = 0; row < x_rows; row++) starts.values[row + 2] += starts.values[row + 1];
  const auto add = [&](size_t column, size_t count, size_t first_pull, const float* amount) {
    int32_t& next = starts.values[layer.NameOf(column) + 1];
    const size_t place = next;
    for (size_t each = 0; each < count; each++) pulled.values[place + each] = first_pull + each, amounts.values[place + each] = amount[each];
    next += count;
  };
  for (size_t row = 0; row < in.csr.rows; row++) {
    const size_t begin = in.csr.offsets[row], end = in.csr.offsets[row + 1];
    const float whole = 1, share = 1.0f / float(Max(1, end - begin));
    add(row, 1, row * (1 + heads), &whole);
    add(row, scored, first_scorer + heads, of_targets.values + row * padded);
    for (size_t entry = begin; entry < end; entry++) {
      add(in.csr.indexes[entry], heads, row * (1 + heads) + 1, in.source ? weights.values + entry * padded : &share);
      add(in.csr.indexes[entry], scored, first_scorer, slopes.values + entry * padded);
    }
  }
  Spmm({starts.values, pulled.values, x_rows}, {amounts.values, nullptr, 1}, pulls.values, out, in.inputs, false);
}
