// Vectors of LANES floats, in the compiler's portable vector types. Included within one instruction set's namespace.
// Nothing here may instantiate a standard template: the linker could pick that copy for a CPU which cannot run it.

constexpr size_t kLanes = LANES;
typedef float Vec __attribute__((vector_size(LANES * 4)));
typedef int32_t IntVec __attribute__((vector_size(LANES * 4)));
typedef uint32_t BitVec __attribute__((vector_size(LANES * 4)));

#define INLINE inline __attribute__((always_inline))

INLINE size_t Min(size_t a, size_t b) { return a < b ? a : b; }
INLINE size_t Max(size_t a, size_t b) { return a > b ? a : b; }
INLINE size_t CeilDiv(size_t a, size_t b) { return (a + b - 1) / b; }

INLINE Vec Splat(float value) { return value - Vec{}; }

INLINE Vec Load(const float* from) {
  Vec value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

INLINE void Store(float* to, Vec value) { __builtin_memcpy(to, &value, sizeof value); }

// The first `count` lanes only. The end of a row goes through the same arithmetic as the rest, and so gets the same bits.
INLINE Vec Load(const float* from, size_t count) {
  if (count >= kLanes) return Load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(__mmask16((1u << count) - 1), from);
#elif defined(__AVX2__) && LANES == 8
  return _mm256_maskload_ps(from, __m256i(IntVec{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count)));
#elif defined(__aarch64__)
  if (count < 2) return count == 0 ? Vec{} : Vec(vld1q_lane_f32(from, Vec{}, 0));
  const Vec pair = vcombine_f32(vld1_f32(from), vdup_n_f32(0));
  return count == 2 ? pair : Vec(vld1q_lane_f32(from + 2, pair, 2));
#else
  Vec value{};
  for (size_t lane = 0; lane < count; lane++) value[lane] = from[lane];
  return value;
#endif
}

INLINE void Store(float* to, Vec value, size_t count) {
  if (count >= kLanes) return Store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, __mmask16((1u << count) - 1), value);
#else
  // AVX2 has a masked store, but it is slow on AMD's cores.
  for (size_t lane = 0; lane < kLanes - 1; lane++) {
    if (lane < count) to[lane] = value[lane];
  }
#endif
}

INLINE Vec Select(IntVec mask, Vec yes, Vec no) { return Vec((IntVec(yes) & mask) | (IntVec(no) & ~mask)); }

// Adds the upper half to the lower, until one lane is left.
INLINE float Total(Vec value) {
#if defined(__aarch64__)
  return vaddv_f32(vadd_f32(vget_low_f32(value), vget_high_f32(value)));
#elif defined(__AVX2__) && LANES == 8
  const __m128 four = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1), two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
#else
  for (size_t half = kLanes / 2; half > 0; half /= 2) {
    for (size_t lane = 0; lane < half; lane++) value[lane] += value[lane + half];
  }
  return value[0];
#endif
}

INLINE Vec Sqrt(Vec value) {
#if defined(__aarch64__)
  return vsqrtq_f32(value);
#else
  for (size_t lane = 0; lane < kLanes; lane++) value[lane] = __builtin_sqrtf(value[lane]);
  return value;
#endif
}

// exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, and a Taylor polynomial for exp(r). The relative error is about 2e-7.
INLINE Vec Exp(Vec x) {
  const IntVec under = x < -87.0f, over = x > 88.0f;
  const Vec within = Select(under | over, Vec{}, x);
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
  const Vec shifted = within * 1.44269504f + 12582912.0f;
  const Vec n = shifted - 12582912.0f;
  const Vec r = within - n * 0.693359375f + n * 2.12194440e-4f;
  Vec sum = Splat(1.0f / 5040);
  const float terms[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f};
  for (float term : terms) sum = sum * r + term;
  const Vec power = Vec((BitVec(shifted) + 127) << 23);
  return Select(under, Vec{}, Select(over, Splat(__builtin_inff()), sum * power));
}

// For x from -1/2 to 1: log(1 + x) = 2 atanh(s), where s = x / (2 + x) is within 1/3 of 0, by its series.
INLINE Vec LogOfOnePlus(Vec x) {
  const Vec s = x / (2 + x);
  Vec sum{};
  for (int power = 13; power > 0; power -= 2) sum = sum * s * s + 2.0f / float(power);
  return sum * s;
}

// log(2^n m) = n log(2) + log(m), with m from √½ to √2.
INLINE Vec Log(Vec x) {
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  const IntVec isSubnormal = x < 0x1p-126f;
  const BitVec bits = BitVec(Select(isSubnormal, x * 0x1p23f, x)) - kRootOfHalf;
  const Vec n = __builtin_convertvector((IntVec(bits) >> 23) - (isSubnormal & 23), Vec);
  const Vec log = n * 0.693147181f + LogOfOnePlus(Vec((bits & 0x7fffff) + kRootOfHalf) - 1);
  const Vec infinity = Splat(__builtin_inff());
  return Select(x > 0, Select(x < infinity, log, x), Select(x == 0, -infinity, Splat(__builtin_nanf(""))));
}

// Calls body(begin, end) over ranges that cover `count` items, each of which costs about `cost` floats of work.
template <class Body>
void ParallelRanges(size_t count, size_t cost, const Body& body) {
  const size_t grain = Max(1, 32768 / Max(1, cost));
  RunTasks(CeilDiv(count, grain), [&](size_t index) { body(index * grain, Min(count, (index + 1) * grain)); });
}
