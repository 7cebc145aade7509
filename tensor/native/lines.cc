// The keys of delimited lines that need no parser: no quotes, printable ASCII, and a label of 0 or 1.
#include <algorithm>
#include <cstring>

#include "../../core/native/exports.h"
#include "hash.h"

namespace graphkin {
namespace {

// `roles` has, for each column, its place among a row's `width` keys, or one of these.
constexpr int32_t kUnread = -1, kLabel = -2;
// How far past a cell's start it may read.
constexpr size_t kSlack = 16;

// The first byte from `at` that is `separator`, a quote, a point, or not printable; or `end`.
const uint8_t* NextMark(const uint8_t* at, const uint8_t* end, uint8_t separator) {
  constexpr uint64_t kOnes = 0x0101010101010101, kHighs = 0x8080808080808080;
  for (; at < end; at += 8) {
    uint64_t word;
    std::memcpy(&word, at, 8);
    const auto equal = [word](uint8_t byte) { return ((word ^ (kOnes * byte)) - kOnes) & ~(word ^ (kOnes * byte)); };
    const uint64_t marks = (word | (word - kOnes * 0x20) | equal(separator) | equal('"') | equal('.')) & kHighs;
    if (marks != 0) return std::min(end, at + __builtin_ctzll(marks) / 8);
  }
  return end;
}

Hash HashOf(const uint8_t* cell, size_t length) {
  Hash hash{uint32_t(length)};
  for (size_t at = 0; at < std::max<size_t>(length, 12); at += 4) {
    uint32_t word;
    std::memcpy(&word, cell + at, 4);
    hash.Add(word & uint32_t((uint64_t(1) << 8 * std::min<size_t>(4, length - std::min(at, length))) - 1));
  }
  return hash;
}

// Writes where each line ends, for as many as fit and are whole and plain; the rest of `ends` is left alone. The last kSlack
// of `bytes` are not text.
void HashLines(Arguments& in) {
  const auto bytes = in.Bytes();
  const uint8_t separator = uint8_t(in.Size(128));
  const auto roles = in.Indexes();
  const size_t width = in.Size();
  const auto keys = in.IndexOutput();
  const auto labels = in.Output();
  const auto ends = in.IndexOutput();
  keys.Exactly(ends.length, width, 2), labels.Exactly(ends.length);
  Require(bytes.length >= kSlack && bytes.length < 1u << 31, "expected text, and room after it");
  for (size_t at = 0; at < roles.length; at++) Require(roles.values[at] >= kLabel && roles.values[at] < int64_t(width), "a role is out of range");
  const uint8_t *cell = bytes.values, *const end = bytes.values + bytes.length - kSlack;
  for (size_t row = 0; row < ends.length; row++) {
    for (size_t column = 0; column < roles.length; column++) {
      const uint8_t* after = NextMark(cell, end, separator);
      const bool hasPoint = *after == '.';
      while (after < end && *after == '.') after = NextMark(after + 1, end, separator);
      const size_t length = after - cell;
      const int32_t role = roles.values[column];
      if (column + 1 == roles.length && *after == '\r') after++;
      if (after >= end || *after != (column + 1 < roles.length ? separator : '\n')) return;
      if (role == kLabel) {
        if (length != 1 || (*cell | 1) != '1') return;
        labels.values[row] = *cell & 1;
      } else if (role != kUnread) {
        // 1.0 is another spelling of 1.
        if (hasPoint && cell[length - 1] == '0') return;
        const Hash hash = HashOf(cell, length);
        keys.values[2 * (row * width + role)] = hash.low;
        keys.values[2 * (row * width + role) + 1] = hash.high;
      }
      cell = after + 1;
    }
    ends.values[row] = int32_t(cell - bytes.values);
  }
}

const Exports kExports = {{"hashLines", Guarded<HashLines>}};

}  // namespace
}  // namespace graphkin
