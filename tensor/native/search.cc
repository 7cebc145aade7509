// The exact top k of some vectors by their inner product with a query. A scan of 8-bit codes bounds every product from
// above and below, and only the rows that the bounds cannot rule out are scored from their floats.
//
// A vector is a direction x and then one more number b, such as a bias, and a query is q and c. With x = s·x' + e and
// q = t·q' + f for whole-number codes x' and q', the product q·x + c·b is within |q|·|e| + |f|·|s·x'| of s·t·(q'·x') + c·b.
// Rows are in the order of b, the largest first, so the scan ends once |q|·|x| + c·b cannot reach the k-th best.
//
//     codes    for each group of 64 rows, for each pair of columns, for each row: two codes, plus 128
//     order    each place's row. Rows that are not finite are left out, and the places after the last have -1
//     lasts    each place's b
//     groups   for each group: s; the largest |e|; the largest |s·x'|; and the largest |x| from this group on
#include <algorithm>
#include <cstring>

#include "../../core/native/exports.h"
#include "kernels.h"
#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace graphkin {
namespace {

constexpr size_t kGroup = 64;
// Codes are no longer than this, so the product of two fits in 16 bits. Sums may wrap around on the way to it.
constexpr double kLongest = 181;
// A query's codes are at most 64, so that two products with a row's 255 do not saturate.
constexpr double kLargestRowCode = 127, kLargestQueryCode = 64;
// Queries that share one pass over the codes.
constexpr size_t kTogether = 16;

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
      uint8_t* codes = table.codes + 2 * (first * table.pairs + place - first);
      const auto put = [=](size_t column, int code) { codes[column / 2 * 2 * kGroup + column % 2] = uint8_t(code + 128); };
      const Rounding rounding = Round(table.Row(sorted[place].second), width, group.scale, put);
      group.error = std::max(group.error, float(rounding.error));
      group.norm = std::max(group.norm, float(rounding.norm));
    }
    table.groups[at] = group;
  }
}

// The products of a group's codes with a query's, each pair of which is there twice. Bit i says that the i-th is above `floor`.
using Products = uint64_t (*)(const uint8_t* codes, const int8_t* query, size_t pairs, int16_t start, int16_t floor, int16_t* out);

uint64_t PlainProducts(const uint8_t* codes, const int8_t* query, size_t pairs, int16_t start, int16_t floor, int16_t* out) {
  uint16_t sums[kGroup];
  std::fill_n(sums, kGroup, uint16_t(start));
  for (size_t pair = 0; pair < pairs; pair++, codes += 2 * kGroup, query += 4) {
    for (size_t row = 0; row < kGroup; row++) sums[row] = uint16_t(sums[row] + codes[2 * row] * query[0] + codes[2 * row + 1] * query[1]);
  }
  uint64_t above = 0;
  for (size_t row = 0; row < kGroup; row++) {
    out[row] = int16_t(sums[row]);
    above |= uint64_t(out[row] > floor) << row;
  }
  return above;
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) uint64_t Avx2Products(const uint8_t* codes, const int8_t* query, size_t pairs, int16_t start, int16_t floor, int16_t* out) {
  __m256i sums[4];
  for (auto& sum : sums) sum = _mm256_set1_epi16(start);
#pragma GCC unroll 2
  for (size_t pair = 0; pair < pairs; pair++, codes += 2 * kGroup, query += 4) {
    int32_t twice;
    std::memcpy(&twice, query, 4);
    const __m256i own = _mm256_set1_epi32(twice);
    for (size_t part = 0; part < 4; part++) {
      sums[part] = _mm256_add_epi16(sums[part], _mm256_maddubs_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes) + part), own));
    }
  }
  const __m256i floors = _mm256_set1_epi16(floor);
  uint64_t above = 0;
  for (size_t part = 0; part < 4; part++) _mm256_storeu_si256(reinterpret_cast<__m256i*>(out) + part, sums[part]);
  for (size_t half = 0; half < 2; half++) {
    const __m256i bytes = _mm256_packs_epi16(_mm256_cmpgt_epi16(sums[2 * half], floors), _mm256_cmpgt_epi16(sums[2 * half + 1], floors));
    above |= uint64_t(uint32_t(_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8)))) << (32 * half);
  }
  return above;
}
#endif

Products ChosenProducts() {
#if defined(__x86_64__)
  if (&Run() != &baseline::kKernels) return Avx2Products;
#endif
  return PlainProducts;
}

class Search {
 public:
  Search(const Table& table, Span<uint8_t> allowed, const float* query, size_t count)
      : table_(table), allowed_(allowed), query_(query), count_(count), last_(query[table.columns - 1]), codes_(4 * table.pairs), limit_(2 * count + kGroup) {
    const size_t width = table.columns - 1;
    isDone_ = count == 0 || !IsFinite(query, table.columns);
    if (isDone_) return;
    Extent extent;
    extent.Cover(query, width);
    norm_ = extent.norm;
    scale_ = extent.ScaleFor(width, kLargestQueryCode);
    error_ = Round(query, width, scale_, [&](size_t column, int code) {
               codes_[column / 2 * 4 + column % 2] = codes_[column / 2 * 4 + column % 2 + 2] = int8_t(code);
               start_ = uint16_t(start_ - 128 * code);
             }).error;
    // What a product of floats may lose to rounding, for each unit of its terms' size.
    slack_ = 2e-7 * double(table.columns + 8);
  }

  // Returns whether a later group could still matter.
  bool Scan(size_t at, Products products) {
    if (isDone_) return false;
    const Group& group = table_.groups[at];
    const float* lasts = table_.lasts + at * kGroup;
    const double most = std::max(last_ * lasts[0], last_ * lasts[kGroup - 1]);
    isDone_ = last_ >= 0 && norm_ * group.normFromHere * (1 + slack_) + most + slack_ * std::fabs(most) < floor_;
    if (isDone_) return false;
    const double size = norm_ * group.normFromHere + std::fabs(last_) * std::max(std::fabs(lasts[0]), std::fabs(lasts[kGroup - 1]));
    const double margin = norm_ * group.error + error_ * group.norm + slack_ * size + 1e-37, unit = double(scale_) * group.scale;
    const double least = (floor_ - most - margin) / unit - 1;
    int16_t dots[kGroup];
    uint64_t above = products(table_.codes + at * table_.pairs * 2 * kGroup, codes_.data(), table_.pairs, int16_t(start_),
                              int16_t(least > -32768 ? std::min(least, 32767.0) : -32768), dots);
    for (; above; above &= above - 1) {
      const size_t lane = size_t(__builtin_ctzll(above)), row = uint32_t(table_.order[at * kGroup + lane]);
      const double estimate = unit * dots[lane] + last_ * lasts[lane];
      if (!(estimate + margin >= floor_) || row >= table_.rows) continue;
      if (!allowed_.given || (row < allowed_.length && allowed_.values[row])) candidates_.push_back({estimate - margin, estimate + margin, int32_t(row)});
    }
    if (candidates_.size() >= limit_) Prune();
    return true;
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

  void Prune() {
    if (candidates_.size() <= count_) return;
    const auto last = candidates_.begin() + (count_ - 1);
    std::nth_element(candidates_.begin(), last, candidates_.end(), [](const Candidate& a, const Candidate& b) { return a.lower > b.lower; });
    floor_ = std::max(floor_, last->lower);
    candidates_.erase(std::remove_if(last + 1, candidates_.end(), [&](const Candidate& each) { return each.upper < floor_; }), candidates_.end());
    limit_ = 2 * candidates_.size() + kGroup;
  }

  const Table& table_;
  const Span<uint8_t> allowed_;
  const float* query_;
  const size_t count_;
  const double last_;
  std::vector<int8_t> codes_;
  // Takes away what the 128 in the rows' codes adds.
  uint16_t start_ = 0;
  float scale_ = 1;
  double norm_ = 0, error_ = 0, slack_ = 0;
  // At least `count_` rows score this much.
  double floor_ = -INFINITY;
  std::vector<Candidate> candidates_;
  size_t limit_;
  bool isDone_;
};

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
    bool goesOn = true;
    for (size_t group = 0; group < table.count && goesOn; group++) {
      goesOn = false;
      for (Search& search : searches) goesOn |= search.Scan(group, products);
    }
    for (size_t at = first; at < end; at++) std::fill(out + offsets[at] + searches[at - first].Finish(out + offsets[at]), out + offsets[at + 1], -1);
  });
}

const Exports kExports = {{"encodeVectors", Guarded<EncodeVectors>}, {"searchVectors", Guarded<SearchVectors>}};

}  // namespace
}  // namespace graphkin
