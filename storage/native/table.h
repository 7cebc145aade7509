// One ordered table of storage/lsm, read where it is mapped: the logs' tails, laid over the runs. record.ts, unsorted.ts and
// run-file.ts give the formats. Nothing in a file is trusted: whatever points outside it throws `Damaged`.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are read as little-endian words");

namespace graphkin {

struct Damaged : std::runtime_error {
  Damaged() : std::runtime_error("the store is damaged") {}
};

inline void Intact(bool holds) {
  if (__builtin_expect(!holds, 0)) throw Damaged();
}

template <class T>
T Read(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

struct Bytes {
  const uint8_t* data = nullptr;
  size_t size = 0;
};

class RunFile;

struct Record {
  enum State { kAbsent, kDeleted, kPresent } state = kAbsent;
  // Its tag and suffix lie just before it.
  Bytes value;
  // Where it is in a run, unless it is in a log.
  const RunFile* file = nullptr;
  uint32_t index = 0;
};

// The sign of a record's suffix against another.
inline int CompareSuffix(Bytes record, Bytes suffix) {
  Intact(record.size >= 2);
  const size_t length = Read<uint16_t>(record.data) >> 1;
  Intact(2 + length <= record.size);
  for (size_t at = 0; at < length && at < suffix.size; at++) {
    if (record.data[2 + at] != suffix.data[at]) return record.data[2 + at] - suffix.data[at];
  }
  return int(length) - int(suffix.size);
}

// For a record whose suffix has compared equal.
inline Record Matched(Bytes record, Bytes suffix, const RunFile* file = nullptr, uint32_t index = 0) {
  return {record.data[0] & 1 ? Record::kDeleted : Record::kPresent, {record.data + 2 + suffix.size, record.size - 2 - suffix.size}, file, index};
}

class RunFile {
 public:
  uint32_t first_home, last_home, count;

  RunFile(Bytes bytes, uint32_t first, uint32_t last, uint32_t records)
      : first_home(first), last_home(last), count(records), records_(bytes.data), slot_count_((size_t(records) + 1) / 2) {
    const size_t index_size = 8 * (size_t(count) + 1) + 4 * (slot_count_ + 1);
    Intact(count > 0 && first <= last && index_size <= bytes.size);
    records_size_ = bytes.size - index_size;
    pairs_ = records_ + records_size_;
    slots_ = pairs_ + 8 * (size_t(count) + 1);
    scale_ = double(slot_count_) / (double(last) - first + 1);
  }

  // The home must be within the file's.
  const uint8_t* SlotOf(uint32_t home) const { return slots_ + 4 * std::min(slot_count_ - 1, size_t(int64_t((home - first_home) * scale_))); }

  const uint8_t* PairOf(uint32_t index) const { return pairs_ + 8 * size_t(std::min(index, count)); }

  uint32_t HomeOf(uint32_t index) const { return Read<uint32_t>(pairs_ + 8 * size_t(index) + 4); }

  // The index must be below `count`.
  Bytes At(uint32_t index) const {
    const uint32_t start = Read<uint32_t>(pairs_ + 8 * size_t(index)), end = Read<uint32_t>(pairs_ + 8 * size_t(index) + 8);
    Intact(start <= end && end <= records_size_);
    return {records_ + start, end - start};
  }

  // The last record of a home, or `count` if it has none. It reads no record.
  uint32_t LastOf(uint32_t home, const uint8_t* slot) const {
    uint32_t low = Read<uint32_t>(slot);
    const uint32_t high = Read<uint32_t>(slot + 4);
    Intact(low <= high && high <= count);
    if (low == high) return count;
    for (uint32_t length = high - low; length > 1;) {
      const uint32_t half = length / 2;
      low += HomeOf(low + half) <= home ? half : 0;
      length -= half;
    }
    return HomeOf(low) == home ? low : count;
  }

  // The first record that is not of an earlier home. The home must be within the file's. It reads no record.
  uint32_t FirstOf(uint32_t home) const {
    uint32_t low = Read<uint32_t>(SlotOf(home)), high = Read<uint32_t>(SlotOf(home) + 4);
    Intact(low <= high && high <= count);
    while (low < high) {
      const uint32_t middle = low + (high - low) / 2;
      if (HomeOf(middle) < home) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // `last` is the home's last record. It is tried first, since a node's head sorts after its parts.
  Record Find(uint32_t home, Bytes suffix, uint32_t last) const {
    if (last == count) return {};
    const int order = CompareSuffix(At(last), suffix);
    if (order == 0) return Matched(At(last), suffix, this, last);
    for (uint32_t low = Read<uint32_t>(SlotOf(home)), high = order < 0 ? 0 : last; low < high;) {
      const uint32_t middle = low + (high - low) / 2;
      const int sign = HomeOf(middle) < home ? -1 : CompareSuffix(At(middle), suffix);
      if (sign == 0) return Matched(At(middle), suffix, this, middle);
      if (sign < 0) low = middle + 1;
      else high = middle;
    }
    return {};
  }

 private:
  const uint8_t *records_, *pairs_, *slots_;
  size_t records_size_, slot_count_;
  double scale_;
};

// The files of one run, in order.
using RunFiles = std::vector<RunFile>;

// One table's records in a log, with the index that unsorted.ts keeps of them: pairs of a hash and a start.
struct Tail {
  Bytes log;
  const uint32_t* slots;
  // A power of two.
  size_t length;

  static uint32_t HashOf(uint32_t home, Bytes suffix) {
    uint32_t hash = home * 0x9e3779b1u ^ 0x811c9dc5u;
    for (size_t at = 0; at < suffix.size; at++) hash = (hash ^ suffix.data[at]) * 0x01000193u;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return (hash ^ hash >> 16) >> 1;
  }

  const uint32_t* SlotOf(size_t place) const { return slots + (2 * place & (length - 2)); }

  Record Find(uint32_t home, Bytes suffix, uint32_t hash) const {
    for (size_t tries = 0; 2 * tries < length; tries++) {
      const uint32_t* slot = SlotOf(hash + tries);
      const size_t start = slot[1];
      if (start == 0) break;
      if (slot[0] != hash) continue;
      Intact(start >= 8 && start <= log.size);
      const Bytes record{log.data + start, Read<uint32_t>(log.data + start - 4)};
      Intact(record.size <= log.size - start);
      if (Read<uint32_t>(record.data - 8) == home && CompareSuffix(record, suffix) == 0) return Matched(record, suffix);
    }
    return {};
  }
};

// Where a record probably is. It only saves a search.
struct Guess {
  const RunFile* file = nullptr;
  uint32_t index = 0;

  bool IsInFile() const { return file && index < file->count; }
};

struct Table {
  // The most homes for one `FindAll`.
  static constexpr size_t kGroup = 32;

  // Both have the newest first.
  std::vector<Tail> tails;
  const std::vector<RunFiles>* runs;

  // `skipped` has a bit for each run that is known to lack the record, the newest run's lowest.
  Record Find(uint32_t home, Bytes suffix, Guess guess, uint32_t skipped) const {
    Record found = FindInTails(home, suffix, Tail::HashOf(home, suffix));
    for (size_t at = 0; at < runs->size() && found.state == Record::kAbsent; at++, skipped >>= 1) {
      if (!(skipped & 1)) found = FindInRun((*runs)[at], home, suffix, guess);
    }
    return found;
  }

  // The runs, but for the oldest, in which a home has no record before `suffix`: as `Find` takes them.
  uint32_t WithNoneBefore(uint32_t home, Bytes suffix) const {
    uint32_t skipped = 0;
    for (size_t at = 0; at + 1 < runs->size() && at < 32; at++) {
      const Guess first = FirstIn((*runs)[at], home);
      const bool has = first.IsInFile() && first.file->HomeOf(first.index) == home && CompareSuffix(first.file->At(first.index), suffix) < 0;
      skipped |= uint32_t(!has) << at;
    }
    return skipped;
  }

  bool IsInOldest(const Record& record) const { return !runs->empty() && Holds(runs->back(), record.file); }

  // Where a home's records start in the oldest run.
  Guess OldestOf(uint32_t home) const { return runs->empty() ? Guess{} : FirstIn(runs->back(), home); }

  // Asks for the memory that `Find` reads first. GCC drops a call that does nothing but prefetch, unless it is inlined.
  __attribute__((always_inline)) void Prefetch(uint32_t home, Bytes suffix, Guess guess) const {
    for (const Tail& tail : tails) __builtin_prefetch(tail.SlotOf(Tail::HashOf(home, suffix)));
    if (guess.IsInFile()) __builtin_prefetch(guess.file->PairOf(guess.index));
  }

  // A read waits for memory three times in a row. Taking each step for many homes at once lets those waits overlap.
  void FindAll(const int32_t* homes, size_t count, Bytes suffix, Record* found) const {
    uint32_t hashes[kGroup];
    for (size_t at = 0; at < count; at++) {
      hashes[at] = Tail::HashOf(homes[at], suffix);
      for (const Tail& tail : tails) __builtin_prefetch(tail.SlotOf(hashes[at]));
    }
    for (const Tail& tail : tails) {
      for (size_t at = 0; at < count; at++) {
        const uint32_t* slot = tail.SlotOf(hashes[at]);
        if (slot[0] == hashes[at] && slot[1] < tail.log.size) __builtin_prefetch(tail.log.data + slot[1]);
      }
    }
    for (size_t at = 0; at < count; at++) found[at] = FindInTails(homes[at], suffix, hashes[at]);
    for (const RunFiles& run : *runs) {
      struct Step {
        const RunFile* file;
        const uint8_t* slot;
        uint32_t at, last;
      } steps[kGroup];
      Step* end = steps;
      for (uint32_t at = 0; at < count; at++) {
        if (found[at].state != Record::kAbsent) continue;
        const uint32_t home = homes[at];
        const RunFile* file = FirstReaching(run, home);
        if (file == run.data() + run.size() || file->first_home > home) continue;
        // Its records may go on in the next file.
        if (file->last_home == home) found[at] = FindInRun(run, home, suffix, {});
        else __builtin_prefetch((*end++ = {file, file->SlotOf(home), at, 0}).slot);
      }
      for (Step* step = steps; step < end; step++) __builtin_prefetch(step->file->PairOf(Read<uint32_t>(step->slot + 4)));
      for (Step* step = steps; step < end; step++) {
        step->last = step->file->LastOf(homes[step->at], step->slot);
        if (step->last == step->file->count) continue;
        const Bytes record = step->file->At(step->last);
        for (const size_t at : {size_t(0), std::min<size_t>(64, record.size), std::min<size_t>(128, record.size)}) __builtin_prefetch(record.data + at);
      }
      for (Step* step = steps; step < end; step++) found[step->at] = step->file->Find(homes[step->at], suffix, step->last);
    }
  }

 private:
  static bool Holds(const RunFiles& run, const RunFile* file) { return !std::less<>()(file, run.data()) && std::less<>()(file, run.data() + run.size()); }

  static const RunFile* FirstReaching(const RunFiles& run, uint32_t home) {
    const RunFile* file = run.data();
    if (run.empty()) return file;
    for (size_t length = run.size(); length > 1;) {
      const size_t half = length / 2;
      file += file[half - 1].last_home < home ? half : 0;
      length -= half;
    }
    return file + (file->last_home < home);
  }

  static Guess FirstIn(const RunFiles& run, uint32_t home) {
    const RunFile* file = FirstReaching(run, home);
    return file == run.data() + run.size() || file->first_home > home ? Guess{} : Guess{file, file->FirstOf(home)};
  }

  Record FindInTails(uint32_t home, Bytes suffix, uint32_t hash) const {
    for (const Tail& tail : tails) {
      if (const Record found = tail.Find(home, suffix, hash); found.state != Record::kAbsent) return found;
    }
    return {};
  }

  static Record FindInRun(const RunFiles& run, uint32_t home, Bytes suffix, Guess guess) {
    const RunFile* const end = run.data() + run.size();
    if (guess.IsInFile() && Holds(run, guess.file) && guess.file->HomeOf(guess.index) == home) {
      const Bytes record = guess.file->At(guess.index);
      if (CompareSuffix(record, suffix) == 0) return Matched(record, suffix, guess.file, guess.index);
    }
    for (const RunFile* file = FirstReaching(run, home); file < end && file->first_home <= home && home <= file->last_home; file++) {
      if (const Record found = file->Find(home, suffix, file->LastOf(home, file->SlotOf(home))); found.state != Record::kAbsent) return found;
    }
    return {};
  }
};

}  // namespace graphkin
