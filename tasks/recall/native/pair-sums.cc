// Sums over some rows of pair tables, by item. ../channels/pair-sums.ts describes them, and does the same in plain loops.
#include <algorithm>
#include <array>

#include "../../../core/native/exports.h"
#include "../../../core/native/prefetch.h"
#include "places.h"

namespace graphkin {
namespace {

constexpr size_t kTerms = 7, kRowsAhead = 2, kSieve = 16384;

struct Row {
  const int32_t* slots;
  const float *values, *second, *factors;
  size_t length;

  inline __attribute__((always_inline)) void Fetch() const {
    Prefetch(slots, length);
    Prefetch(values, length);
    if (second != values) Prefetch(second, length);
  }
};

std::vector<Row> RowsOf(Arguments& in) {
  std::vector<Row> rows;
  for (Arguments parts = in.List(); parts.HasMore();) {
    Arguments part = parts.List();
    const auto slots = part.Indexes();
    const float* values = part.Floats().Exactly(slots.length);
    const float* second = part.Floats().Exactly(slots.length);
    const auto spans = part.Indexes();
    const float* factors = part.Floats().Exactly(spans.Rows(2), kTerms);
    for (size_t row = 0; row < spans.length / 2; row++) {
      const size_t start = size_t(spans.values[2 * row]), end = size_t(spans.values[2 * row + 1]);
      Require(start <= end && end <= slots.length, "a row is out of range");
      rows.push_back({slots.values + start, values + start, second + start, factors + row * kTerms, end - start});
    }
  }
  return rows;
}

napi_value SumPairs(Arguments& in) {
  const std::vector<Row> rows = RowsOf(in);
  size_t entries = 0;
  // The rows are scattered over a table that no cache holds.
  for (const Row& row : rows) {
    Prefetch(row.slots, row.length);
    Prefetch(row.values, row.length);
    entries += row.length;
  }
  int32_t* slots = in.IndexOutput().Exactly(entries);
  float* totals = in.Output().Exactly(entries);
  Places places;
  for (const Row& row : rows) places.Cover(row.slots, row.length);
  for (const Row& row : rows) {
    Prefetch(row.second, row.length);
    for (size_t at = 0; at < row.length; at++) {
      const float amount = row.factors[0] * row.values[at];
      if (amount > 1e-30f) totals[places.Add(row.slots[at])] += amount;
    }
  }
  std::copy_n(places.slots(), places.size(), slots);
  napi_value count;
  napi_create_uint32(in.env(), uint32_t(places.size()), &count);
  return count;
}

void SumPairTerms(Arguments& in) {
  const std::vector<Row> rows = RowsOf(in);
  const auto wanted = in.Indexes();
  float* out = in.Output().Exactly(kTerms, wanted.length);
  Places places;
  places.Cover(wanted.values, wanted.length);
  // A sieve that stays in the fastest cache, where the table of places would not. Most entries are not wanted.
  std::array<uint8_t, kSieve> sieve{};
  for (size_t at = 0; at < wanted.length; at++) {
    places.Add(wanted.values[at]);
    sieve[uint32_t(wanted.values[at]) % kSieve] = 1;
  }
  std::vector<std::array<float, kTerms + 1>> sums(places.size());
  std::vector<uint32_t> hits;
  for (size_t index = 0; index < rows.size() + kRowsAhead; index++) {
    if (index < rows.size()) rows[index].Fetch();
    if (index < kRowsAhead) continue;
    const Row& row = rows[index - kRowsAhead];
    hits.resize(std::max(hits.size(), row.length));
    size_t count = 0;
    // With no branch, since there is no telling which are hits.
    for (size_t at = 0; at < row.length; at++) {
      hits[count] = uint32_t(at);
      count += sieve[uint32_t(row.slots[at]) % kSieve];
    }
    for (size_t hit = 0; hit < count; hit++) {
      if (!places.Has(row.slots[hits[hit]])) continue;
      const float value = row.values[hits[hit]], second = row.second[hits[hit]];
      const float terms[kTerms] = {value, value, value, value * value, 1, second, second};
      auto& sum = sums[places.Of(row.slots[hits[hit]])];
      for (size_t term = 0; term < kTerms; term++) sum[term] += row.factors[term] * terms[term];
    }
  }
  for (size_t at = 0; at < wanted.length; at++) {
    const auto& sum = sums[places.Of(wanted.values[at])];
    for (size_t term = 0; term < kTerms; term++) out[term * wanted.length + at] = sum[term];
  }
}

const Exports kExports = {{"sumPairs", Guarded<SumPairs>}, {"sumPairTerms", Guarded<SumPairTerms>}};

}  // namespace
}  // namespace graphkin
