// Loops over 64-bit keys. training/sparse/key-kernels.ts, key-table.ts and memory-store.ts define them.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../../core/native/exports.h"
#include "hash.h"
#include "sparse-argument.h"
#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace graphkin {
namespace {

// How many keys ahead a slot is fetched.
constexpr size_t kAhead = 16;

// Calls `body` for each of `count` keys, on the pool's threads.
template <class Body>
void ForKeys(size_t count, const Body& body) {
  constexpr size_t kGrain = 1024;
  const auto task = [&](size_t index) {
    for (size_t at = index * kGrain, end = std::min(count, at + kGrain); at < end; at++) body(at);
  };
  RunTasks((count + kGrain - 1) / kGrain, task);
}

void NumberKeys(Arguments& in) {
  const auto salts = in.Indexes();
  const auto keys = in.IndexOutput(), fields = in.IndexOutput(), places = in.IndexOutput(), slots = in.IndexOutput();
  const size_t count = places.length, mask = slots.length - 2;
  int32_t *own = keys.Exactly(count, 2), *field = fields.Exactly(count);
  Require(slots.length > count + 1 && (mask & (mask + 1)) == 0, "expected a power of two of slots, and one more");
  Arguments::Below(fields, salts.Rows(2));
  for (size_t at = 0; at < 2 * count; at++) own[at] ^= salts.values[2 * field[at / 2] + at % 2];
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

void HashCells(Arguments& in) {
  const auto cells = in.Indexes();
  const size_t stride = in.Size();
  const auto keys = in.IndexOutput(), left = in.IndexOutput();
  const auto* cell = reinterpret_cast<const uint32_t*>(cells.Exactly(left.length, 4));
  Require(left.length == 0 || (left.length - 1) * stride + 2 <= keys.length, "expected room for each key");
  const auto zeros = [](uint32_t word) { return (word - 0x01010101) & ~word; };
  for (size_t at = 0; at < left.length; at++, cell += 4) {
    Hash hash(cell[0]);
    uint32_t marks = 0;
    for (int word = 1; word < 4; word++) {
      marks |= cell[word] | zeros(cell[word] ^ 0x20202020) | zeros(cell[word] ^ 0x2e2e2e2e);
      hash.Add(cell[word]);
    }
    left.values[at] = cell[0] > 12 || (marks & 0x80808080) != 0;
    if (!left.values[at]) keys.values[stride * at] = hash.low, keys.values[stride * at + 1] = hash.high;
  }
}

void SumByKey(Arguments& in) {
  const SparseArgument rows(in);
  const auto values = in.Floats(), slopes = in.Floats(), marks = in.Floats();
  const auto gradients = in.Output(), shows = in.Output(), clicks = in.Output();
  const Csr csr = rows.Over(gradients.length);
  values.Exactly(rows.indexes.length), slopes.Exactly(rows.rows), marks.Exactly(rows.rows);
  shows.Exactly(gradients.length), clicks.Exactly(gradients.length);
  for (size_t row = 0; row < csr.rows; row++) {
    const float slope = slopes.values[row];
    for (int32_t at = csr.offsets[row]; at < csr.offsets[row + 1]; at++) {
      gradients.values[csr.indexes[at]] += slope * values.values[at];
      shows.values[csr.indexes[at]]++;
    }
    if (marks.values[row] != 0)
      for (int32_t at = csr.offsets[row]; at < csr.offsets[row + 1]; at++) clicks.values[csr.indexes[at]] += marks.values[row];
  }
}

// As training/sparse/entry.ts has it, with FTRL's cell.
struct __attribute__((may_alias)) Entry {
  int32_t seen, flags;
  float shows, clicks, held, weight, z, root;
};

void StepFtrl(Arguments& in) {
  const auto places = in.Indexes();
  const size_t count = places.length;
  const float *gradients = in.Floats().Exactly(count), *shows = in.Floats().Exactly(count), *clicks = in.Floats().Exactly(count);
  const int32_t now = int32_t(in.Size());
  const float fading = float(in.Number()), admit = float(in.Number()), lazy = float(in.Size(1024));
  const float rate = float(in.Number()), l1 = float(in.Number()), l2 = float(in.Number());
  const auto words = in.IndexOutput();
  Require(words.length >= sizeof(Entry) / 4, "expected a table");
  Arguments::Below(places, words.length + 1 - sizeof(Entry) / 4);
  ForKeys(count, [=](size_t at) {
    if (at + kAhead < count) {
      __builtin_prefetch(words.values + places.values[at + kAhead], 1);
      __builtin_prefetch(words.values + places.values[at + kAhead] + 7, 1);
    }
    Entry& entry = *reinterpret_cast<Entry*>(words.values + places.values[at]);
    const float age = fading * float(int64_t(now) - entry.seen), held = float(entry.flags >> 3) + shows[at];
    const float keep = age < 0.1f ? 1 - age * (1 - age * (0.5f - age * (1.f / 6 - age * (1.f / 24)))) : std::exp(-age);
    const float gradient = entry.held + gradients[at], total = keep * entry.shows + shows[at];
    entry.seen = now;
    entry.shows = total;
    entry.clicks = keep * entry.clicks + clicks[at];
    if ((total >= admit) & ((total >= 16) | (held >= lazy))) {
      const double root = std::sqrt(double(keep) * entry.root * entry.root + double(gradient) * gradient);
      const float z = entry.z + gradient - float(root - entry.root) / rate * entry.weight;
      const float weight = rate * (std::min(l1, std::max(-l1, z)) - z) / (1 + float(root) + rate * l2);
      entry.flags = (entry.flags & 7) | (weight != entry.weight) << 1;
      entry.held = 0, entry.weight = weight, entry.z = z, entry.root = float(root);
    } else {
      entry.flags = (entry.flags & 7) | int32_t(held > 0 && held < lazy ? held : lazy) << 3;
      entry.held = gradient;
    }
  });
}

// Also copies the word `picked` of each entry, or 0.
void FindKeys(Arguments& in) {
  const auto words = in.Indexes();
  const size_t stride = in.Size(), slots = words.Rows(stride), picked = 2 + in.Size();
  const auto keys = in.Indexes(), places = in.IndexOutput(), picks = in.IndexOutput();
  const int32_t* key = keys.Exactly(places.length, 2);
  picks.Exactly(places.length);
  Require(stride >= 4 && picked < stride && slots > 0, "expected slots of a key and an entry");
  const auto home = [=](size_t at) { return size_t(int64_t(uint32_t(key[2 * at]) * 0x1p-32 * double(int64_t(slots)))); };
  ForKeys(places.length, [=](size_t at) {
    if (at + kAhead < places.length) {
      const auto* ahead = reinterpret_cast<const char*>(words.values + home(at + kAhead) * stride);
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + 64);
    }
    places.values[at] = -1, picks.values[at] = 0;
    for (size_t slot = home(at), tries = 0; words.values[slot * stride + 3] != 0 && tries < slots; tries++) {
      if (std::memcmp(words.values + slot * stride, key + 2 * at, 8) == 0) {
        places.values[at] = int32_t(slot * stride + 2), picks.values[at] = words.values[slot * stride + picked];
        return;
      }
      if (++slot == slots) slot = 0;
    }
  });
}

void WantHugePages(Arguments& in) {
  [[maybe_unused]] const auto words = in.Indexes();
#if defined(__linux__)
  constexpr uintptr_t kPage = 1 << 21;
  const uintptr_t start = (uintptr_t(words.values) + kPage - 1) & ~(kPage - 1), end = uintptr_t(words.values + words.length) & ~(kPage - 1);
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
#endif
}

const Exports kExports = {{"numberKeys", Guarded<NumberKeys>}, {"hashCells", Guarded<HashCells>}, {"findKeys", Guarded<FindKeys>},
                          {"sumByKey", Guarded<SumByKey>}, {"stepFtrl", Guarded<StepFtrl>}, {"wantHugePages", Guarded<WantHugePages>}};

}  // namespace
}  // namespace graphkin
