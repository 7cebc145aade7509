// Loops over 64-bit keys. training/sparse/key-kernels.ts and key-table.ts define them.
#pragma once
#include <cstring>

#include "arguments.h"
#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace graphkin {

// How many keys ahead a slot is fetched.
constexpr size_t kAhead = 16;

inline void NumberKeys(Arguments& in) {
  const auto keys = in.IndexOutput(), fields = in.IndexOutput(), places = in.IndexOutput(), slots = in.IndexOutput();
  const size_t count = places.length, mask = slots.length - 2;
  int32_t *own = keys.Exactly(count, 2), *field = fields.Exactly(count);
  Require(slots.length > count + 1 && (mask & (mask + 1)) == 0, "expected a power of two of slots, and one more");
  uint32_t distinct = 0;
  for (size_t at = 0; at < count; at++) {
    if (at + kAhead < count) __builtin_prefetch(slots.values + (uint32_t(own[2 * (at + kAhead)]) & mask));
    size_t slot = uint32_t(own[2 * at]) & mask;
    uint32_t found;
    for (size_t tries = 0; (found = slots.values[slot]) != 0; slot = (slot + 1) & mask) {
      Require(found <= distinct && tries++ <= mask, "the slots must be zeros");
      if (std::memcmp(own + 2 * (found - 1), own + 2 * at, 8) == 0) break;
    }
    if (found == 0) {
      std::memmove(own + 2 * distinct, own + 2 * at, 8);
      field[distinct] = field[at];
      slots.values[slot] = found = ++distinct;
    }
    places.values[at] = found - 1;
  }
  slots.values[mask + 1] = distinct;
}

inline void HashCells(Arguments& in) {
  const auto cells = in.Indexes(), keys = in.IndexOutput(), left = in.IndexOutput();
  const auto* cell = reinterpret_cast<const uint32_t*>(cells.Exactly(left.length, 4));
  int32_t* key = keys.Exactly(left.length, 2);
  const auto zeros = [](uint32_t word) { return (word - 0x01010101) & ~word; };
  for (size_t at = 0; at < left.length; at++, cell += 4) {
    uint32_t low = cell[0] ^ 0x243f6a88, high = 0x13198a2e, marks = 0;
    for (int word = 1; word < 4; word++) {
      marks |= cell[word] | zeros(cell[word] ^ 0x20202020) | zeros(cell[word] ^ 0x2e2e2e2e);
      low = (low ^ cell[word]) * 0x21f0aaad;
      low ^= low >> 15;
      high = (high + low) * 0x735a2d97;
      high ^= high >> 16;
      low += high;
    }
    left.values[at] = cell[0] > 12 || (marks & 0x80808080) != 0;
    if (!left.values[at]) key[2 * at] = low, key[2 * at + 1] = high;
  }
}

inline void FindKeys(Arguments& in) {
  const auto words = in.Indexes();
  const size_t stride = in.Size(), slots = words.Rows(stride);
  const auto keys = in.Indexes(), places = in.IndexOutput();
  const int32_t* key = keys.Exactly(places.length, 2);
  Require(stride >= 4 && slots > 0, "expected slots of a key and an entry");
  const auto home = [&](size_t at) { return size_t(uint32_t(key[2 * at]) * 0x1p-32 * double(slots)); };
  for (size_t at = 0; at < places.length; at++) {
    if (at + kAhead < places.length) {
      const auto* ahead = reinterpret_cast<const char*>(words.values + home(at + kAhead) * stride);
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + 64);
    }
    size_t slot = home(at);
    for (size_t tries = 0; words.values[slot * stride + 3] != 0 && std::memcmp(words.values + slot * stride, key + 2 * at, 8) != 0;) {
      Require(++tries < slots, "the table is full");
      if (++slot == slots) slot = 0;
    }
    places.values[at] = words.values[slot * stride + 3] == 0 ? -1 : int32_t(slot * stride + 2);
  }
}

inline void WantHugePages(Arguments& in) {
  [[maybe_unused]] const auto words = in.Indexes();
#if defined(__linux__)
  constexpr uintptr_t kPage = 1 << 21;
  const uintptr_t start = (uintptr_t(words.values) + kPage - 1) & ~(kPage - 1), end = uintptr_t(words.values + words.length) & ~(kPage - 1);
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
#endif
}

}  // namespace graphkin
