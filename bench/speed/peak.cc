// Prints the billions of floating-point operations that one core can do in a second: multiply-adds on the widest vectors,
// in enough independent chains to hide their latency, with no memory in the way.
#include <algorithm>
#include <cstdio>
#include <ctime>

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
#if defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif
constexpr int kSteps = 200000;
typedef float Vec __attribute__((vector_size(4 * kLanes)));

volatile float seed = 0.5f;

double Now() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main() {
  double best = 0;
  for (int round = 0; round < 300; round++) {
    const double start = Now();
    const Vec factor = Vec{} + seed, term = Vec{} + seed;
    Vec chains[kChains], total{};
#pragma GCC unroll 24
    for (int at = 0; at < kChains; at++) chains[at] = Vec{} + seed;
    for (int step = 0; step < kSteps; step++) {
#pragma GCC unroll 24
      for (int at = 0; at < kChains; at++) chains[at] = chains[at] * factor + term;
    }
#pragma GCC unroll 24
    for (int at = 0; at < kChains; at++) total += chains[at];
    float sum = 0;
    for (int lane = 0; lane < kLanes; lane++) sum += total[lane];
    seed = sum > 0 ? 0.5f : 0.25f;
    best = std::max(best, 2e-9 * kLanes * kChains * kSteps / (Now() - start));
  }
  std::printf("%f\n", best);
}
