// `select` of core/selection.ts, for floats. Their bits are dealt into buckets, and only the buckets that are wanted are sorted.
#include <algorithm>
#include <cstring>

#include "exports.h"

namespace graphkin {
namespace {

constexpr uint32_t kLeftOut = UINT32_MAX;
constexpr size_t kMostBuckets = 1024, kShortRun = 24;

// The larger the value, the smaller its key.
uint32_t KeyOf(float value) {
  const float unsigned_zero = value + 0.0f;
  uint32_t bits;
  std::memcpy(&bits, &unsigned_zero, sizeof bits);
  return value > -INFINITY ? bits ^ (((bits >> 31) - 1) >> 1) : kLeftOut;
}

void BestPlaces(Arguments& in) {
  const auto values = in.Floats();
  const auto out = in.IndexOutput();
  Require(values.length <= INT32_MAX, "there are too many values");
  std::fill_n(out.values, out.length, -1);
  uint32_t low = kLeftOut, past = 0;
  static thread_local std::vector<uint32_t> threads_keys;
  if (threads_keys.size() < values.length) threads_keys.resize(values.length);
  uint32_t* const keys = threads_keys.data();
  for (size_t at = 0; at < values.length; at++) {
    const uint32_t key = keys[at] = KeyOf(values.values[at]);
    low = std::min(low, key);
    past = std::max(past, key + 1);
  }
  if (past == 0) return;
  int shift = 0;
  while ((past - 1 - low) >> shift >= std::min(kMostBuckets, values.length + 1)) shift++;
  const uint32_t buckets = ((past - 1 - low) >> shift) + 1;
  const auto bucket_of = [=](uint32_t key) { return key == kLeftOut ? buckets : (key - low) >> shift; };

  uint32_t starts[kMostBuckets + 2] = {};
  for (size_t at = 0; at < values.length; at++) starts[bucket_of(keys[at]) + 1]++;
  uint32_t used = 0;
  for (; used < buckets && starts[used] < out.length; used++) starts[used + 1] += starts[used];
  // Each is a key and then a place, so equal values keep their order.
  std::vector<uint64_t> kept(starts[used]);
  const uint32_t end = uint32_t(std::min<uint64_t>(past, low + (uint64_t(used) << shift)));
  for (size_t at = 0; at < values.length; at++) {
    if (keys[at] < end) kept[starts[bucket_of(keys[at])]++] = uint64_t(keys[at]) << 32 | at;
  }
  for (uint32_t bucket = 0, start = 0; bucket < used; start = starts[bucket++]) {
    const auto first = kept.begin() + start, last = kept.begin() + starts[bucket];
    if (size_t(last - first) > kShortRun && !std::is_sorted(first, last)) std::sort(first, last);
  }
  for (size_t at = 1; at < kept.size(); at++) {
    const uint64_t each = kept[at];
    size_t to = at;
    for (; to > 0 && kept[to - 1] > each; to--) kept[to] = kept[to - 1];
    kept[to] = each;
  }
  for (size_t at = 0; at < std::min(out.length, kept.size()); at++) out.values[at] = int32_t(uint32_t(kept[at]));
}

const Exports kExports = {{"bestPlaces", Guarded<BestPlaces>}};

}  // namespace
}  // namespace graphkin
