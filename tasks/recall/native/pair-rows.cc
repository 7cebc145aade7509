// The rows of pair tables for a range of items. tasks/recall/counts/pair-rows.ts has the formulas, and gives the same bits.
// Nearly every read is far from the last, so what this adds is to fetch each a few events before it is needed.
#include <algorithm>
#include <cstring>
#include <functional>

#include "../../../core/native/exports.h"

namespace graphkin {
namespace {

struct Part {
  Span<int32_t> offsets, items;
  const float* levels;
};

// An event, and where its user's events lie.
struct Found {
  int32_t part, start, end, event;
};

struct Limits {
  size_t events, items, steps;
};

struct Table {
  bool isTransitions;
  const double* from;
  const float* to;
  int32_t *offsets, *rows;
  float *values, *second;
  size_t room;
};

constexpr size_t kMostTables = 2;
constexpr size_t kAhead = 8;

// All that is read of an item lies in one cache line.
struct alignas(16) Cell {
  float first, second, to[kMostTables];
};

struct Cursor {
  double seen, wanted, stride;
  uint32_t next, end;
};

// An even sample of each item's events. Those of row r are from the cursor's `end` of the row before, up to its own `next`.
std::vector<Cursor> Find(const std::vector<Part>& log, const double* starts, size_t itemCount, size_t first, size_t rows,
                         size_t most, Found* found, size_t room) {
  std::vector<Cursor> cursors(rows);
  size_t end = 0;
  for (size_t row = 0; row < rows; row++) {
    const double start = starts[first + row], count = starts[first + row + 1] - start;
    Require(count >= 0, "the starts fall");
    const size_t next = end;
    end += size_t(std::min(double(most), count));
    Require(end <= room, "there is no room for the events");
    cursors[row] = {start, start, std::max(1.0, count / double(most)), uint32_t(next), uint32_t(end)};
  }
  constexpr size_t kBlock = 4096;
  uint32_t places[kBlock];
  for (size_t part = 0; part < log.size(); part++) {
    const auto [offsets, items, _] = log[part];
    size_t user = 0;
    for (size_t block = 0; block < items.length; block += kBlock) {
      const size_t length = std::min(kBlock, items.length - block);
      Arguments::Below({items.values + block, length, true}, itemCount);
      size_t count = 0;
      for (size_t at = block; at < block + length; at++) {
        places[count] = uint32_t(at);
        count += size_t(items.values[at]) - first < rows;
      }
      for (size_t each = 0; each < count; each++) {
        if (each + 2 * kAhead < count) __builtin_prefetch(&cursors[items.values[places[each + 2 * kAhead]] - first]);
        if (each + kAhead < count) __builtin_prefetch(found + cursors[items.values[places[each + kAhead]] - first].next, 1);
        const int32_t at = int32_t(places[each]);
        Cursor& cursor = cursors[items.values[at] - first];
        if (++cursor.seen <= cursor.wanted || cursor.next == cursor.end) continue;
        while (user + 2 < offsets.length && offsets.values[user + 1] <= at) user++;
        const int32_t start = offsets.values[user], stop = offsets.values[user + 1];
        Require(0 <= start && start <= at && at < stop && size_t(stop) <= items.length, "the offsets do not cover the items");
        found[cursor.next++] = {int32_t(part), start, stop, at};
        cursor.wanted += cursor.stride;
      }
    }
  }
  return cursors;
}

class Sums {
 public:
  Sums(const std::vector<Table>& tables, size_t itemCount) : cells_(itemCount), touched_(itemCount + 1) {
    for (size_t kind = 0; kind < tables.size(); kind++)
      for (size_t item = 0; item < itemCount; item++) cells_[item].to[kind] = tables[kind].to[item];
  }

  void Prefetch(int32_t item) const { __builtin_prefetch(&cells_[item], 1); }

  void Add(int32_t item, double first, double second) {
    if (!(first > 1e-30)) return;
    Cell& cell = cells_[item];
    touched_[count_] = item;
    count_ += cell.first == 0;
    cell.first = float(cell.first + first);
    cell.second = float(cell.second + second);
  }

  // Writes the `keep` largest as a row; of equals, the first that was touched. The sums start again.
  void Take(const Table& table, size_t kind, size_t row, double factor, size_t keep) {
    keys_.resize(count_);
    seconds_.resize(count_);
    for (size_t at = 0; at < count_; at++) {
      Cell& cell = cells_[touched_[at]];
      const double scale = factor * cell.to[kind];
      const float value = float(cell.first * scale);
      uint32_t bits;
      std::memcpy(&bits, &value, sizeof bits);
      // Floats that are not negative are in the order of their bits.
      keys_[at] = uint64_t(bits) << 32 | ~uint32_t(at);
      seconds_[at] = float(cell.second * scale);
      cell.first = cell.second = 0;
    }
    const size_t kept = std::min(keep, count_), left = DropSmall(kept);
    std::nth_element(keys_.begin(), keys_.begin() + kept, keys_.begin() + left, std::greater<>());
    std::sort(keys_.begin(), keys_.begin() + kept, std::greater<>());
    const size_t start = size_t(table.offsets[row]);
    Require(start <= table.room && kept <= table.room - start, "there is no room for the rows");
    for (size_t rank = 0; rank < kept; rank++) {
      const uint32_t at = ~uint32_t(keys_[rank]), bits = uint32_t(keys_[rank] >> 32);
      table.rows[start + rank] = touched_[at];
      std::memcpy(table.values + start + rank, &bits, sizeof bits);
      table.second[start + rank] = seconds_[at];
    }
    table.offsets[row + 1] = int32_t(start + kept);
    count_ = 0;
  }

 private:
  // Moves to the front a few keys that include the `kept` largest, by a histogram of their leading bits. Returns how many.
  size_t DropSmall(size_t kept) {
    constexpr int kShift = 53;
    if (count_ < 512 || kept == 0) return count_;
    uint32_t bins[1 << (64 - kShift)] = {};
    for (const uint64_t key : keys_) bins[key >> kShift]++;
    size_t bin = std::size(bins), left = 0;
    for (size_t above = 0; above < kept;) above += bins[--bin];
    for (const uint64_t key : keys_) {
      keys_[left] = key;
      left += key >> kShift >= bin;
    }
    return left;
  }

  std::vector<Cell> cells_;
  std::vector<int32_t> touched_;
  std::vector<uint64_t> keys_;
  std::vector<float> seconds_;
  size_t count_ = 0;
};

// The places among a user's events that pair with one of them.
struct Stretch {
  int64_t start, end, step;
};

Stretch StretchOf(const Part& part, const Found& found, bool isTransitions, const Limits& limits) {
  const int64_t start = found.start, end = found.end, steps = int64_t(limits.steps), most = int64_t(limits.items);
  if (isTransitions) return {std::max(start, found.event - steps), std::min(end, found.event + steps + 1), 1};
  if (end - start <= most) return {start, end, 1};
  const int64_t step = (end - start + most - 1) / most;
  return {start + part.items.values[found.event] % step, end, step};
}

void AddCooccurrence(const Part& part, const Found& found, const Stretch& stretch, double stride, Sums& sums) {
  const float* levels = part.levels;
  const double share = 1 / std::sqrt(double(found.end - found.start));
  const double own = stride * double(stretch.step) * share * (levels ? std::sqrt(levels[found.event]) : 1);
  for (int64_t at = stretch.start; at < stretch.end; at += stretch.step) {
    const double amount = levels ? own * std::sqrt(levels[at]) : own;
    if (at != found.event) sums.Add(part.items.values[at], amount, amount * share);
  }
}

// `weights` are by the number of steps from the event.
void AddTransitions(const Part& part, const Found& found, const Stretch& stretch, double stride, const double* weights, Sums& sums) {
  const int32_t* items = part.items.values;
  const float* levels = part.levels;
  const int32_t own = items[found.event];
  for (int64_t at = stretch.start; at < stretch.end; at++) {
    if (items[at] == own) continue;
    const double amount = stride * weights[found.event - at] * (levels ? std::sqrt(double(levels[found.event]) * levels[at]) : 1);
    sums.Add(items[at], amount, at < found.event ? amount : 0);
  }
}

void CountPairRows(Arguments& in) {
  std::vector<Part> log;
  for (Arguments parts = in.List(); parts.HasMore();) {
    Arguments part = parts.List();
    const Span<int32_t> offsets = part.Indexes(), items = part.Indexes();
    Require(items.length <= INT32_MAX && (items.length == 0 || offsets.length >= 2), "the offsets do not cover the items");
    log.push_back({offsets, items, part.Floats(true).Exactly(items.length)});
  }
  const Span<uint8_t> keep = in.Bytes();
  const size_t itemCount = keep.length;
  const double* starts = in.Doubles().Exactly(itemCount + 1);
  const size_t first = in.Size(double(itemCount + 1)), rows = in.Size(double(itemCount - first + 1));
  const Limits limits = {in.Size(), in.Size(), in.Size()};
  Require(limits.events > 0 && limits.items > 0, "a limit is 0");
  const double* weights = in.Doubles().Exactly(2 * limits.steps + 1) + limits.steps;
  std::vector<Table> tables;
  for (Arguments all = in.List(); all.HasMore();) {
    Arguments each = all.List();
    Table table = {each.Flag(), each.Doubles().Exactly(rows), each.Floats().Exactly(itemCount), each.IndexOutput().Exactly(rows + 1)};
    const Span<int32_t> entries = each.IndexOutput();
    table.room = entries.length;
    table.rows = entries.values;
    table.values = each.Output().Exactly(table.room);
    table.second = each.Output().Exactly(table.room);
    tables.push_back(table);
  }
  Require(tables.size() <= kMostTables, "there are too many tables");
  const Span<int32_t> room = in.IndexOutput();
  Found* found = reinterpret_cast<Found*>(room.values);
  const size_t foundCount = std::min<size_t>(room.Rows(4), UINT32_MAX);

  const std::vector<Cursor> cursors = Find(log, starts, itemCount, first, rows, limits.events, found, foundCount);
  for (const Cursor& cursor : cursors) Require(cursor.next == cursor.end, "the starts are not those of this log");
  const size_t total = rows > 0 ? cursors.back().end : 0;
  Sums sums(tables, itemCount);
  for (size_t row = 0; row < rows; row++) {
    const Cursor& cursor = cursors[row];
    for (size_t kind = 0; kind < tables.size(); kind++) {
      const Table& table = tables[kind];
      for (size_t at = row > 0 ? cursors[row - 1].end : 0; at < cursor.end; at++) {
        if (kind == 0 && at + kAhead < total) {
          const Found& far = found[at + kAhead];
          const int32_t* items = log[far.part].items.values;
          const int64_t end = std::min<int64_t>(far.end, int64_t(far.start) + 64);
          for (int64_t place = far.start; place < end; place += 16) __builtin_prefetch(items + place);
          __builtin_prefetch(items + end - 1);
          __builtin_prefetch(items + far.event);
          const Found& near = found[at + 1];
          const Stretch next = StretchOf(log[near.part], near, table.isTransitions, limits);
          for (int64_t place = next.start; place < next.end; place += next.step) sums.Prefetch(log[near.part].items.values[place]);
        }
        const Part& part = log[found[at].part];
        const Stretch stretch = StretchOf(part, found[at], table.isTransitions, limits);
        if (table.isTransitions) AddTransitions(part, found[at], stretch, cursor.stride, weights, sums);
        else AddCooccurrence(part, found[at], stretch, cursor.stride, sums);
      }
      sums.Take(table, kind, row, table.from[row], keep.values[first + row]);
    }
  }
}

const Exports kExports = {{"countPairRows", Guarded<CountPairRows>}};

}  // namespace
}  // namespace graphkin
