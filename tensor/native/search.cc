// The exact top k of some vectors by their inner product with a query. A scan of 8-bit codes bounds every product from
// above and below, and only the rows that the bounds cannot rule out are scored from their floats.
//
// A vector is a direction x and then one more number b, such as a bias, and a query is q and c. With x = s·x' + e and
// q = t·q' + f for whole-number codes x' and q', the product q·x + c·b is within |q|·|e| + |f|·|s·x'| of s·t·(q'·x') + c·b.
// Rows are in the order of b, the largest first, so the scan ends once |q|·|x| + c·b cannot reach the k-th best.
//
//     codes    for each block of 64 rows, for each pair of columns, for each row: two codes, plus 128
//     order    each place's row. Rows that are not finite are left out, and the places after the last have -1
//     lasts    each place's b
//     groups   for each group of four blocks: s; the largest |e|; the largest |s·x'|; and the largest |x| from this group on
#include <algorithm>
#include <cstring>

#include "../../core/native/exports.h"
#include "../../core/native/prefetch.h"
#include "kernels.h"
#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace graphkin {
namespace {

constexpr size_t kBlock = 64, kGroup = 4 * kBlock;
// Codes are no longer than this, so the product of two fits in 16 bits. Sums may wrap around on the way to it.
constexpr double kLongest = 181;
// A query's codes are at most 64, so that two products with a row's 255 do not saturate.
constexpr double kLargestRowCode = 127, kLargestQueryCode = 64;
// Queries that share one pass over the codes.
constexpr size_t kTogether = 32;
constexpr size_t kBlocksAhead = 2;

struct Group {
  float scale, error, norm, normFromHere;
};

struct Extent {
  double norm = 0, largest = 0;

  void Cover(const float* x, size_t count) {
    double squares = 0;
    for (size_t at = 0; at < count; at++) {
      squares += double(x[at]) * x[at];
      largest = std::max(largest, double(std::fabs(x[at])));
    }
    norm = std::max(norm, std::sqrt(squares));
  }

  // Rounding moves each of `count` codes by up to a half.
  float ScaleFor(size_t count, double largestCode) const {
    return float(std::max({norm / (kLongest - 0.5 * std::sqrt(double(count))), largest / largestCode, 1e-30}));
  }
};

struct Rounding {
  double error, norm;
};

template <class Put>
Rounding Round(const float* x, size_t count, float scale, const Put& put) {
  double errors = 0, squares = 0;
  for (size_t at = 0; at < count; at++) {
    const int code = int(x[at] / scale + (x[at] < 0 ? -0.5f : 0.5f));
    const double kept = double(code) * scale;
    errors += (x[at] - kept) * (x[at] - kept);
    squares += kept * kept;
    put(at, code);
  }
  return {std::sqrt(errors), std::sqrt(squares)};
}

bool IsFinite(const float* x, size_t count) {
  return std::all_of(x, x + count, [](float value) { return std::isfinite(value); });
}

struct Table {
  const Span<float> vectors;
  const size_t columns, rows = vectors.Rows(columns), pairs = columns / 2, count = (rows + kGroup - 1) / kGroup;
  uint8_t* codes;
  int32_t* order;
  float* lasts;
  Group* groups;

  explicit Table(Arguments& in) : vectors(in.Floats()), columns(in.Size(65536)) {
    Require(rows <= INT32_MAX, "there are too many rows");
    codes = in.Apart(in.Bytes()).Exactly(count, pairs, 2 * kGroup);
    order = in.IndexOutput().Exactly(count, kGroup);
    lasts = in.Output().Exactly(count, kGroup);
    groups = reinterpret_cast<Group*>(in.Output().Exactly(count, 4));
  }

  const float* Row(size_t row) const { return vectors.values + row * columns; }
};

void EncodeVectors(Arguments& in) {
  const Table table(in);
  const size_t width = table.columns - 1;
  std::vector<std::pair<float, int32_t>> sorted;
  for (size_t row = 0; row < table.rows; row++) {
    if (IsFinite(table.Row(row), table.columns)) sorted.push_back({-table.Row(row)[width], int32_t(row)});
  }
  std::sort(sorted.begin(), sorted.end());
  for (size_t place = 0; place < table.count * kGroup; place++) {
    table.order[place] = place < sorted.size() ? sorted[place].second : -1;
    table.lasts[place] = sorted.empty() ? 0 : -sorted[std::min(place, sorted.size() - 1)].first;
  }
  std::fill_n(table.codes, table.count * table.pairs * 2 * kGroup, 128);
  float normFromHere = 0;
  for (size_t at = table.count; at-- > 0;) {
    const size_t first = at * kGroup, end = std::min(first + kGroup, sorted.size());
    Extent extent;
    for (size_t place = first; place < end; place++) extent.Cover(table.Row(sorted[place].second), width);
    normFromHere = std::max(normFromHere, float(extent.norm));
    Group group{extent.ScaleFor(width, kLargestRowCode), 0, 0, normFromHere};
    for (size_t place = first; place < end; place++) {
      uint8_t* codes = table.codes + 2 * ((place - place % kBlock) * table.pairs + place % kBlock);
      const auto put = [=](size_t column, int code) { codes[column / 2 * 2 * kBlock + column % 2] = uint8_t(code + 128); };
      const Rounding rounding = Round(table.Row(sorted[place].second), width, group.scale, put);
      group.error = std::max(group.error, float(rounding.error));
      group.norm = std::max(group.norm, float(rounding.norm));
    }
    table.groups[at] = group;
  }
}

// One query against one block.
struct Probe {
  // Each pair of its codes is there twice.
  const int8_t* query;
  int16_t start, floor;
  // The products with the rows' codes. Bit i says that the i-th is above `floor`.
  int16_t dots[kBlock];
  uint64_t above;
};

// For one probe or two.
using Products = void (*)(const uint8_t* codes, size_t pairs, Probe* const* probes, size_t count);

void PlainProducts(const uint8_t* codes, size_t pairs, Probe* const* probes, size_t count) {
  for (size_t at = 0; at < count; at++) {
    Probe& probe = *probes[at];
    uint16_t sums[kBlock];
    std::fill_n(sums, kBlock, uint16_t(probe.start));
    for (size_t pair = 0; pair < pairs; pair++) {
      const uint8_t* rows = codes + 2 * kBlock * pair;
      const int8_t* query = probe.query + 4 * pair;
      for (size_t row = 0; row < kBlock; row++) sums[row] = uint16_t(sums[row] + rows[2 * row] * query[0] + rows[2 * row + 1] * query[1]);
    }
    probe.above = 0;
    for (size_t row = 0; row < kBlock; row++) {
      probe.dots[row] = int16_t(sums[row]);
      probe.above |= uint64_t(probe.dots[row] > probe.floor) << row;
    }
  }
}

#if defined(__x86_64__)
template <size_t kCount>
__attribute__((target("avx2"))) void Avx2Pass(const uint8_t* codes, size_t pairs, Probe* const* probes) {
  __m256i sums[kCount][4];
#pragma GCC unroll 8
  for (size_t at = 0; at < 4 * kCount; at++) sums[at / 4][at % 4] = _mm256_set1_epi16(probes[at / 4]->start);
#pragma GCC unroll 4
  for (size_t pair = 0; pair < pairs; pair++, codes += 2 * kBlock) {
#pragma GCC unroll 8
    for (size_t at = 0; at < 4 * kCount; at++) {
      const size_t probe = at % kCount, part = at / kCount;
      int32_t twice;
      std::memcpy(&twice, probes[probe]->query + 4 * pair, 4);
      const __m256i rows = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes) + part);
      sums[probe][part] = _mm256_add_epi16(sums[probe][part], _mm256_maddubs_epi16(rows, _mm256_set1_epi32(twice)));
    }
  }
#pragma GCC unroll 2
  for (size_t at = 0; at < kCount; at++) {
    Probe& probe = *probes[at];
    const __m256i floors = _mm256_set1_epi16(probe.floor);
    probe.above = 0;
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
      const __m256i low = sums[at][2 * half], high = sums[at][2 * half + 1];
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(probe.dots) + 2 * half, low);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(probe.dots) + 2 * half + 1, high);
      const __m256i bytes = _mm256_packs_epi16(_mm256_cmpgt_epi16(low, floors), _mm256_cmpgt_epi16(high, floors));
      probe.above |= uint64_t(uint32_t(_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8)))) << (32 * half);
    }
  }
}

void Avx2Products(const uint8_t* codes, size_t pairs, Probe* const* probes, size_t count) {
  count == 2 ? Avx2Pass<2>(codes, pairs, probes) : Avx2Pass<1>(codes, pairs, probes);
}

template <size_t kCount>
__attribute__((target("avx512bw"))) void Avx512Pass(const uint8_t* codes, size_t pairs, Probe* const* probes) {
  __m512i sums[kCount][2];
#pragma GCC unroll 4
  for (size_t at = 0; at < 2 * kCount; at++) sums[at / 2][at % 2] = _mm512_set1_epi16(probes[at / 2]->start);
#pragma GCC unroll 4
  for (size_t pair = 0; pair < pairs; pair++, codes += 2 * kBlock) {
#pragma GCC unroll 4
    for (size_t at = 0; at < 2 * kCount; at++) {
      const size_t probe = at % kCount, half = at / kCount;
      int32_t twice;
      std::memcpy(&twice, probes[probe]->query + 4 * pair, 4);
      const __m512i rows = _mm512_loadu_si512(codes + kBlock * half);
      sums[probe][half] = _mm512_add_epi16(sums[probe][half], _mm512_maddubs_epi16(rows, _mm512_set1_epi32(twice)));
    }
  }
#pragma GCC unroll 2
  for (size_t at = 0; at < kCount; at++) {
    Probe& probe = *probes[at];
    const __m512i floors = _mm512_set1_epi16(probe.floor);
    _mm512_storeu_si512(probe.dots, sums[at][0]);
    _mm512_storeu_si512(probe.dots + kBlock / 2, sums[at][1]);
    probe.above = _mm512_cmpgt_epi16_mask(sums[at][0], floors) | uint64_t(_mm512_cmpgt_epi16_mask(sums[at][1], floors)) << 32;
  }
}

void Avx512Products(const uint8_t* codes, size_t pairs, Probe* const* probes, size_t count) {
  count == 2 ? Avx512Pass<2>(codes, pairs, probes) : Avx512Pass<1>(codes, pairs, probes);
}
#endif

Products ChosenProducts() {
#if defined(__x86_64__)
  if (&Run() == &avx512::kKernels && __builtin_cpu_supports("avx512bw")) return Avx512Products;
  if (&Run() != &baseline::kKernels) return Avx2Products;
#endif
  return PlainProducts;
}

class Search {
 public:
  Probe probe{};

  Search(const Table& table, Span<uint8_t> allowed, const float* query, size_t count)
      : table_(table), allowed_(allowed), query_(query), count_(count), last_(query[table.columns - 1]), codes_(4 * table.pairs), limit_(2 * count + kBlock) {
    const size_t width = table.columns - 1;
    isDone_ = count == 0 || !IsFinite(query, table.columns);
    if (isDone_) return;
    Extent extent;
    extent.Cover(query, width);
    norm_ = extent.norm;
    scale_ = extent.ScaleFor(width, kLargestQueryCode);
    error_ = Round(query, width, scale_, [&](size_t column, int code) {
               codes_[column / 2 * 4 + column % 2] = codes_[column / 2 * 4 + column % 2 + 2] = int8_t(code);
               // It takes away what the 128 in the rows' codes adds.
               probe.start = int16_t(uint16_t(probe.start - 128 * code));
             }).error;
    // What a product of floats may lose to rounding, for each unit of its terms' size.
    slack_ = 2e-7 * double(table.columns + 8);
  }

  // Finds what a row of a group must reach. Returns whether that group or a later one could still matter.
  bool Approach(size_t at) {
    if (isDone_) return false;
    const Group& group = table_.groups[at];
    const float* lasts = table_.lasts + at * kGroup;
    const double most = std::max(last_ * lasts[0], last_ * lasts[kGroup - 1]);
    isDone_ = last_ >= 0 && norm_ * group.normFromHere * (1 + slack_) + most + slack_ * std::fabs(most) < floor_;
    if (isDone_) return false;
    const double size = norm_ * group.normFromHere + std::fabs(last_) * std::max(std::fabs(lasts[0]), std::fabs(lasts[kGroup - 1]));
    margin_ = norm_ * group.error + error_ * group.norm + slack_ * size + 1e-37;
    unit_ = double(scale_) * group.scale;
    const double least = (floor_ - most - margin_) / unit_ - 1;
    probe.query = codes_.data();
    probe.floor = int16_t(least > -32768 ? std::min(least, 32767.0) : -32768);
    return true;
  }

  // Takes what `probe` has found in a block of that group.
  void Collect(size_t at) {
    if (probe.above == 0) return;
    const float* lasts = table_.lasts + at * kBlock;
    for (uint64_t above = probe.above; above; above &= above - 1) {
      const size_t lane = size_t(__builtin_ctzll(above)), row = uint32_t(table_.order[at * kBlock + lane]);
      const double estimate = unit_ * probe.dots[lane] + last_ * lasts[lane];
      if (!(estimate + margin_ >= floor_) || row >= table_.rows) continue;
      // Never NaN, which would have no bin.
      const double lower = std::max(-double(INFINITY), estimate - margin_);
      if (!allowed_.given || (row < allowed_.length && allowed_.values[row])) candidates_.push_back({lower, estimate + margin_, int32_t(row)});
    }
    if (candidates_.size() >= limit_) Prune();
  }

  // Best first, and of equals the earlier row. Returns how many there are.
  size_t Finish(int32_t* out) {
    Prune();
    std::vector<int32_t> rows;
    for (const Candidate& each : candidates_) rows.push_back(each.row);
    std::vector<float> scores(rows.size());
    const int32_t offsets[] = {0, int32_t(rows.size())};
    Run().edge_dot({offsets, rows.data(), 1}, query_, table_.vectors.values, scores.data(), table_.columns, 1);
    std::vector<std::pair<float, int32_t>> best;
    for (size_t at = 0; at < rows.size(); at++) {
      if (scores[at] > -INFINITY) best.push_back({-scores[at], rows[at]});
    }
    const size_t count = std::min(count_, best.size());
    std::nth_element(best.begin(), best.begin() + count, best.end());
    std::sort(best.begin(), best.begin() + count);
    for (size_t at = 0; at < count; at++) out[at] = best[at].second;
    return count;
  }

 private:
  struct Candidate {
    double lower, upper;
    int32_t row;
  };

  // One that at least `count_` candidates reach, and few more. A histogram finds it with no branch that is hard to predict.
  double SureScore() const {
    constexpr size_t kBins = 256;
    double low = INFINITY, high = -INFINITY;
    for (const Candidate& each : candidates_) low = std::min(low, each.lower), high = std::max(high, each.lower);
    const double scale = (kBins - 1) / (high - low);
    if (!(scale > 0 && scale < INFINITY)) return low;
    uint32_t counts[kBins] = {};
    double leasts[kBins];
    std::fill_n(leasts, kBins, high);
    for (const Candidate& each : candidates_) {
      const size_t bin = size_t(int((high - each.lower) * scale));
      counts[bin]++;
      leasts[bin] = std::min(leasts[bin], each.lower);
    }
    size_t bin = 0;
    for (size_t reached = counts[0]; reached < count_; reached += counts[bin]) bin++;
    return leasts[bin];
  }

  void Prune() {
    if (candidates_.size() <= count_) return;
    floor_ = std::max(floor_, SureScore());
    size_t kept = 0;
    for (const Candidate& each : candidates_) {
      const bool stays = each.upper >= floor_;
      candidates_[kept] = each;
      kept += stays;
    }
    candidates_.resize(kept);
    limit_ = 2 * candidates_.size() + kBlock;
  }

  const Table& table_;
  const Span<uint8_t> allowed_;
  const float* query_;
  const size_t count_;
  const double last_;
  std::vector<int8_t> codes_;
  float scale_ = 1;
  double norm_ = 0, error_ = 0, slack_ = 0;
  // For one group: how far an estimate may be off, and what a product of codes counts for.
  double margin_ = 0, unit_ = 0;
  // At least `count_` rows score this much.
  double floor_ = -INFINITY;
  std::vector<Candidate> candidates_;
  size_t limit_;
  bool isDone_;
};

// Returns whether a later group could still matter.
bool ScanGroup(const Table& table, size_t group, std::vector<Search>& searches, Products products) {
  Search* open[kTogether];
  Probe* probes[kTogether];
  size_t count = 0;
  for (Search& search : searches) {
    open[count] = &search;
    probes[count] = &search.probe;
    count += search.Approach(group);
  }
  const size_t bytes = table.pairs * 2 * kBlock, blocks = kGroup / kBlock, share = bytes / std::max<size_t>(1, count);
  for (size_t block = group * blocks; block < (group + 1) * blocks; block++) {
    const size_t later = std::min(block + kBlocksAhead, table.count * blocks - 1);
    Prefetch(table.order + later * kBlock, kBlock);
    Prefetch(table.lasts + later * kBlock, kBlock);
    for (size_t at = 0; at < count; at += 2) {
      const size_t taken = std::min<size_t>(2, count - at);
      // Each pass asks for its share of a later block, or the first would wait for all of it.
      if (count > 2) Prefetch(table.codes + later * bytes + at * share, taken * share / 4);
      products(table.codes + block * bytes, table.pairs, probes + at, taken);
    }
    for (size_t at = 0; at < count; at++) open[at]->Collect(block);
  }
  return count > 0;
}

// Query i has `counts[i]` places of the result, after those of the others. Those that it cannot fill get -1.
void SearchVectors(Arguments& in) {
  const Table table(in);
  const auto queries = in.Floats();
  const auto counts = in.Indexes();
  queries.Exactly(counts.length, table.columns);
  std::vector<size_t> offsets = {0};
  for (size_t at = 0; at < counts.length; at++) offsets.push_back(offsets.back() + uint32_t(counts.values[at]));
  const bool isFiltered = in.Flag();
  auto allowed = in.Bytes();
  allowed.given = isFiltered;
  int32_t* out = in.IndexOutput().Exactly(offsets.back());
  RunTasks((counts.length + kTogether - 1) / kTogether, [&](size_t task) {
    const size_t first = task * kTogether, end = std::min(first + kTogether, offsets.size() - 1);
    const Products products = ChosenProducts();
    std::vector<Search> searches;
    searches.reserve(end - first);
    for (size_t at = first; at < end; at++) searches.emplace_back(table, allowed, queries.values + at * table.columns, offsets[at + 1] - offsets[at]);
    for (size_t group = 0; group < table.count && ScanGroup(table, group, searches, products);) group++;
    for (size_t at = first; at < end; at++) std::fill(out + offsets[at] + searches[at - first].Finish(out + offsets[at]), out + offsets[at + 1], -1);
  });
}

const Exports kExports = {{"encodeVectors", Guarded<EncodeVectors>}, {"searchVectors", Guarded<SearchVectors>}};

}  // namespace
}  // namespace graphkin
