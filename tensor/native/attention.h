// Graph attention for one target at a time; convolution.h has the rest of the layer. What an edge has for each head lies
// side by side, padded to whole quads, so that a softmax treats four heads at once.

constexpr float kAttentionSlope = 0.2f;

typedef float Quad __attribute__((vector_size(16), aligned(4), may_alias));

INLINE Quad& QuadAt(float* values) { return *reinterpret_cast<Quad*>(values); }
INLINE Quad QuadAt(const float* values) { return *reinterpret_cast<const Quad*>(values); }
INLINE Quad Larger(Quad a, Quad b) { return a > b ? a : b; }

// The `Total` of each of four vectors.
INLINE Quad Totals(const Vec* sums) {
  Quad folded[4];
#pragma GCC unroll 4
  for (size_t each = 0; each < 4; each++) {
    const Vec sum = sums[each];
    folded[each] = Quad{sum[0], sum[1], sum[2], sum[3]};
#pragma GCC unroll 4
    for (size_t lane = 4; lane < kLanes; lane += 4) folded[each] += Quad{sum[lane], sum[lane + 1], sum[lane + 2], sum[lane + 3]};
  }
  const auto pair = [](Quad a, Quad b) { return Quad{a[0], a[2], b[0], b[2]} + Quad{a[1], a[3], b[1], b[3]}; };
  return pair(pair(folded[0], folded[1]), pair(folded[2], folded[3]));
}

// The dot products of two rows with kHeads rows of `others`. With eight sums under way, none waits for its last step.
template <size_t kHeads>
INLINE void DotPair(const float* const* pair, const float* others, size_t width, float* out, size_t stride) {
  Vec sums[2][kHeads] = {};
  const auto add = [&](size_t at, size_t count) __attribute__((always_inline)) {
    const Vec first = Load(pair[0] + at, count), second = Load(pair[1] + at, count);
#pragma GCC unroll 4
    for (size_t head = 0; head < kHeads; head++) {
      const Vec other = Load(others + head * width + at, count);
      sums[0][head] += first * other, sums[1][head] += second * other;
    }
  };
  size_t at = 0;
  for (; at + kLanes <= width; at += kLanes) add(at, kLanes);
  if (at < width) add(at, width - at);
#pragma GCC unroll 2
  for (size_t each = 0; each < 2; each++) {
    if constexpr (kHeads == 4) QuadAt(out + each * stride) = Totals(sums[each]);
    else out[each * stride] = Total(sums[each][0]);
  }
}

// Some rows of `x`: a target's sources, or the target alone.
struct Sources {
  const Convolution& in;
  const int32_t* names;
  size_t count, stride = PaddedHeads(in.heads);

  // The dot product of each with each head's row of `others`. They go in pairs, so `out` needs room for one more.
  void Dots(const float* others, float* out) const {
    for (size_t at = 0; at < count; at += 2, out += 2 * stride) {
      const float* const pair[] = {in.x + size_t(names[at]) * in.inputs, in.x + size_t(names[Min(at + 1, count - 1)]) * in.inputs};
      size_t head = 0;
      for (; head + 4 <= in.heads; head += 4) DotPair<4>(pair, others + head * in.inputs, in.inputs, out + head, stride);
      for (; head < in.heads; head++) DotPair<1>(pair, others + head * in.inputs, in.inputs, out + head, stride);
    }
  }

  // For each head, a row of `out`: their sum, each times its amount.
  template <bool kAdds = false>
  void Weigh(const float* amounts, float* out) const {
    const Csr own{nullptr, names, 1};
    size_t head = 0;
    for (; head + 4 <= in.heads; head += 4) SumColumns<4, kAdds>(own, 0, count, {amounts + head, nullptr, stride}, in.x, in.inputs, 1, out + head * in.inputs, 0, in.inputs);
    for (; head < in.heads; head++) SumColumns<1, kAdds>(own, 0, count, {amounts + head, nullptr, stride}, in.x, in.inputs, 1, out + head * in.inputs, 0, in.inputs);
  }

  // The softmax of LeakyReLU(score + target). A share is negated where its logit was, which is all that the gradient needs
  // of that. `scores` are overwritten, and `raised` is room for whole vectors.
  void Soften(float* scores, const float* target, float* raised, float* shares) const {
    const size_t end = count * stride;
    for (size_t head = 0; head < stride; head += 4) {
      Quad top = Quad{} - __builtin_inff();
      for (size_t at = head; at < end; at += stride) {
        const Quad score = QuadAt(scores + at) + QuadAt(target + head);
        top = Larger(QuadAt(scores + at) = Larger(score, score * kAttentionSlope), top);
      }
      for (size_t at = head; at < end; at += stride) QuadAt(raised + at) = QuadAt(scores + at) - top;
    }
    for (size_t at = 0; at < end; at += kLanes) Store(raised + at, Exp(Load(raised + at)));
    for (size_t head = 0; head < stride; head += 4) {
      Quad total{};
      for (size_t at = head; at < end; at += stride) total += QuadAt(raised + at);
      const Quad scale = 1 / total;
      for (size_t at = head; at < end; at += stride) QuadAt(shares + at) = QuadAt(raised + at) * (QuadAt(scores + at) > 0 ? scale : -scale);
    }
  }

  // The attention weights that dropout leaves of `shares`. The first is that of `entry`.
  void Thin(const float* shares, size_t entry, float* weights) const {
    for (size_t at = 0; at < count * stride; at += 4) QuadAt(weights + at) = Larger(QuadAt(shares + at), -QuadAt(shares + at));
    for (size_t at = 0; in.kept && at < count; at++) {
      for (size_t head = 0; head < in.heads; head++) weights[at * stride + head] *= in.kept[(entry + at) * in.heads + head];
    }
  }

  // Turns `slopes`, the gradients of the weights, into those of the sources' scores. `target` gets that of the target's.
  void SoftenGrad(const float* shares, const float* weights, float* slopes, float* target) const {
    for (size_t head = 0; head < stride; head += 4) {
      Quad expected{}, total{};
      for (size_t at = head; at < count * stride; at += stride) expected += QuadAt(weights + at) * QuadAt(slopes + at);
      for (size_t at = head; at < count * stride; at += stride) {
        const Quad share = QuadAt(shares + at), slope = QuadAt(weights + at) * QuadAt(slopes + at) - Larger(share, -share) * expected;
        total += QuadAt(slopes + at) = share > 0 ? slope : slope * kAttentionSlope;
      }
      QuadAt(target + head) = total;
    }
  }
};

// [2, heads, inputs]: aᵏ·Wᵏ and then cᵏ·Wᵏ, multiplied out first, so that no score needs a projected row.
void FoldScorers(const Convolution& in, float* scorers) {
  const float* const ends[] = {in.source, in.target};
  for (size_t each = 0; each < 2 * in.heads; each++) {
    const size_t first = each % in.heads * in.share;
    for (size_t row = 0; row < in.inputs; row++) {
      const float *weight = in.weight + row * in.heads * in.share + first, *end = ends[each / in.heads] + first;
      Vec sum{};
      for (size_t at = 0; at < in.share; at += kLanes) sum += Load(weight + at, in.share - at) * Load(end + at, in.share - at);
      scorers[each * in.inputs + row] = Total(sum);
    }
  }
}

// Takes the gradients of those back: it adds to that of the weight, and writes those of the source and the target.
void UnfoldScorers(const Convolution& in, const float* of_scorers, const ConvolutionGradients& out) {
  const float* const ends[] = {in.source, in.target};
  float* const of_ends[] = {out.source, out.target};
  for (size_t each = 0; each < 2 * in.heads; each++) {
    for (size_t at = 0; at < in.share; at += kLanes) {
      const size_t column = each % in.heads * in.share + at, count = in.share - at;
      const Vec end = Load(ends[each / in.heads] + column, count);
      Vec sum{};
      for (size_t row = 0, place = column; row < in.inputs; row++, place += in.heads * in.share) {
        const float slope = of_scorers[each * in.inputs + row];
        sum += slope * Load(in.weight + place, count);
        Store(out.weight + place, Load(out.weight + place, count) + slope * end, count);
      }
      Store(of_ends[each / in.heads] + column, sum, count);
    }
  }
}
