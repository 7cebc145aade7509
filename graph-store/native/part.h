// A block or a page of edges, read in place. part-codec.ts and column-codec.ts give the formats.
#pragma once
#include "../../storage/native/table.h"

namespace graphkin {

class Column {
 public:
  Column() = default;

  // Takes the column from the start of `rest`, before which at least six bytes must be readable.
  Column(Bytes& rest, size_t length) : length_(length) {
    Intact(rest.size > 0);
    const size_t base_width = rest.data[0] >> 4;
    width_ = rest.data[0] & 15;
    const size_t size = 1 + base_width + length * width_;
    Intact(base_width <= 6 && (width_ <= 6 || width_ == 8) && size <= rest.size);
    // A number is the top of the eight bytes that end with it, so that no read passes the record's end.
    if (base_width > 0) base_ = Read<int64_t>(rest.data + 1 + base_width - 8) >> (64 - 8 * base_width);
    if (width_ > 0 && length > 0) words_ = rest.data + 1 + base_width + width_ - 8;
    shift_ = (64 - 8 * width_) & 63;
    rest = {rest.data + size, rest.size - size};
  }

  // Whether the part has this column.
  explicit operator bool() const { return length_ > 0; }

  bool IsWhole() const { return width_ != 8; }

  // The index must be below the length.
  int64_t Whole(size_t index) const { return base_ + int64_t(Read<uint64_t>(words_ + index * width_) >> shift_); }
  double At(size_t index) const { return IsWhole() ? double(Whole(index)) : Read<double>(words_ + index * 8); }

  // In an ascending column, the number of values below `value`.
  size_t CountBelow(double value) const {
    return Count([=](size_t index) { return At(index) < value; });
  }

  size_t CountUpTo(int64_t value) const {
    return Count([=](size_t index) { return Whole(index) <= value; });
  }

 private:
  template <class Holds>
  size_t Count(const Holds& holds) const {
    if (length_ == 0) return 0;
    size_t low = 0;
    for (size_t length = length_; length > 1; length -= length / 2) low += holds(low + length / 2 - 1) ? length / 2 : 0;
    return low + holds(low);
  }

  static constexpr uint8_t kZeros[8] = {};
  const uint8_t* words_ = kZeros;
  int64_t base_ = 0;
  uint16_t length_ = 0;
  uint8_t width_ = 0, shift_ = 0;
};

constexpr uint8_t kPageFlag = 1, kWeightsFlag = 2, kTimesFlag = 4;

// A part is the value of a record with a suffix, so three bytes before it are readable.
inline bool IsPage(Bytes part) {
  Intact(part.size >= 4);
  return part.data[0] & kPageFlag;
}

struct Block {
  int32_t degree;
  Column neighbors, weights, times;

  explicit Block(Bytes part) : degree(Read<uint16_t>(part.data + 1)) {
    Bytes rest{part.data + 3, part.size - 3};
    neighbors = Column(rest, degree);
    Intact(neighbors.IsWhole());
    if (part.data[0] & kWeightsFlag) weights = Column(rest, degree);
    if (part.data[0] & kTimesFlag) times = Column(rest, degree);
  }

  int32_t Neighbor(size_t index) const {
    const int64_t neighbor = neighbors.Whole(index);
    Intact(uint64_t(neighbor) <= INT32_MAX);
    return int32_t(neighbor);
  }

  double Weight(size_t index) const { return weights ? weights.At(index) : 1; }
  double Time(size_t index) const { return times ? times.At(index) : 0; }
};

// A child of a page: its part's number, and the positions of its edges within the page.
struct Child {
  uint32_t part;
  int32_t start, end;
};

struct Page {
  size_t length;
  int32_t degree;
  uint32_t next_part;
  Column parts, ends, total_weights, top_weights, first_times, last_times;

  explicit Page(Bytes part) : length(Read<uint16_t>(part.data + 1)) {
    Intact(part.size >= 7 && length > 0);
    next_part = Read<uint32_t>(part.data + 3);
    Bytes rest{part.data + 7, part.size - 7};
    parts = Column(rest, length);
    ends = Column(rest, length);
    Intact(parts.IsWhole() && ends.IsWhole() && uint64_t(ends.Whole(length - 1)) <= INT32_MAX);
    degree = int32_t(ends.Whole(length - 1));
    if (!(part.data[0] & (kWeightsFlag | kTimesFlag))) return;
    [[maybe_unused]] const Column first_neighbors(rest, length);
    if (part.data[0] & kWeightsFlag) total_weights = Column(rest, length), top_weights = Column(rest, length);
    if (part.data[0] & kTimesFlag) first_times = Column(rest, length), last_times = Column(rest, length);
  }

  Child ChildAt(size_t index) const {
    Intact(index < length);
    const int64_t start = index == 0 ? 0 : ends.Whole(index - 1), end = ends.Whole(index);
    Intact(0 <= start && start <= end && end <= degree);
    return {uint32_t(parts.Whole(index)), int32_t(start), int32_t(end)};
  }
};

inline int32_t DegreeOf(Bytes part) { return IsPage(part) ? Page(part).degree : Read<uint16_t>(part.data + 1); }

// Trees are far shallower. This stops a page that names itself.
constexpr int kMaxDepth = 8;

constexpr uint8_t kHeadSuffix = 1;

// The parts of one node, which has a head.
struct Tree {
  const Table* table;
  uint32_t node;
  // Where part 0 would be, had no part ever been freed: a node's parts lie in order, just before its head. An update
  // writes the head again and leaves most parts in the oldest run.
  Guess origin;
  // The newer runs that have none of its parts, which is most of them.
  uint32_t skipped = 0;

  Tree(const Table& in, uint32_t home, const Record& head) : table(&in), node(home) {
    if (!IsPage(head.value) || head.value.size < 7) return;
    origin = in.IsInOldest(head) ? Guess{head.file, head.index - Read<uint32_t>(head.value.data + 3)} : in.OldestOf(home);
    skipped = in.WithNoneBefore(home, {&kHeadSuffix, 1});
  }

  struct Suffix {
    uint8_t bytes[5];

    explicit Suffix(uint32_t part) : bytes{0, uint8_t(part >> 24), uint8_t(part >> 16), uint8_t(part >> 8), uint8_t(part)} {}
    operator Bytes() const { return {bytes, sizeof bytes}; }
  };

  Guess GuessOf(Child child) const { return {origin.file, origin.index + child.part}; }

  __attribute__((always_inline)) void Prefetch(Child child) const { table->Prefetch(node, Suffix(child.part), GuessOf(child)); }

  Bytes Open(Child child) const {
    const Record found = table->Find(node, Suffix(child.part), GuessOf(child), skipped);
    Intact(found.state == Record::kPresent && DegreeOf(found.value) == child.end - child.start);
    return found.value;
  }
};

}  // namespace graphkin
