#include "draw.h"

#include <cmath>
#include <exception>
#include <numeric>
#include <unordered_map>

#include "../../core/native/pool.h"
#include "../../core/native/require.h"

namespace graphkin {
namespace {

constexpr size_t kTaskNodes = 256;
constexpr const char* kTooMany = "a draw must have under 2^31 edges";

// The number of a node's edges before `time`. `next` gets the time of the edge after them, if there is one.
int32_t CountBefore(const Tree& tree, Bytes part, double time, double& next) {
  int32_t count = 0;
  for (int depth = 0; IsPage(part); depth++) {
    const Page page(part);
    if (!page.last_times) return count;
    const size_t index = page.last_times.CountBelow(time);
    if (index == page.length) return count + page.degree;
    const Child child = page.ChildAt(index);
    count += child.start;
    if (!(page.first_times.At(index) < time)) return next = page.first_times.At(index), count;
    Intact(depth < kMaxDepth);
    part = tree.Open(child);
  }
  const Block block(part);
  const size_t index = block.times.CountBelow(time);
  if (block.times && index < size_t(block.degree)) next = block.times.At(index);
  return count + int32_t(index);
}

// The first steps of a Fisher-Yates shuffle, as in uniform-draw.ts.
class Shuffler {
 public:
  void Draw(uint32_t key, int32_t start, int32_t degree, int32_t count, int32_t* out) {
    for (int32_t at = 0; at < count; at++) out[at] = int32_t(at + UniformAt(key, at) * (degree - at));
    if (degree > kLongest) return count <= kFew ? SwapByLooking(start, count, out) : SwapInMap(start, count, out);
    if (const size_t filled = identity_.size(); filled < size_t(degree)) {
      identity_.resize(degree);
      std::iota(identity_.begin() + filled, identity_.end(), int32_t(filled));
    }
    int32_t* const places = identity_.data();
    for (int32_t at = 0; at < count; at++) {
      const int32_t other = out[at];
      out[at] = places[other];
      places[other] = places[at];
    }
    // A place at or beyond `count` was overwritten only after its own value was drawn.
    for (int32_t at = 0; at < count; at++) {
      places[out[at]] = out[at];
      places[at] = at;
      out[at] += start;
    }
  }

 private:
  static constexpr int32_t kLongest = 4096, kFew = 64;

  // Step i takes what is at `out[i]`, which earlier steps may have moved there: follow those swaps back.
  static void SwapByLooking(int32_t start, int32_t count, int32_t* out) {
    for (int32_t at = count - 1; at >= 0; at--) {
      int32_t place = out[at];
      for (int32_t step = at - 1; step >= 0; step--) place = out[step] == place ? step : place;
      out[at] = start + place;
    }
  }

  static void SwapInMap(int32_t start, int32_t count, int32_t* out) {
    std::unordered_map<int32_t, int32_t> moved;
    for (int32_t at = 0; at < count; at++) {
      const int32_t own = moved.try_emplace(at, at).first->second;
      int32_t& other = moved.try_emplace(out[at], out[at]).first->second;
      out[at] = start + other;
      other = own;
    }
  }

  std::vector<int32_t> identity_;
};

// Turns positions in `out.values` into the edges at them. The parts below heads are read a level at a time, for many
// nodes at once, so that their waits for memory overlap.
class EdgeReader {
 public:
  EdgeReader(const Draw& draw, EdgeLists& out) : draw_(draw), out_(out) {}

  // The slots from `first` up to `end` hold positions within `part`.
  void Take(const Tree& tree, Bytes part, int32_t first, int32_t end) {
    int32_t* const values = out_.values.data();
    if (!IsPage(part)) {
      const Block block(part);
      if (draw_.has_weights) for (int32_t slot = first; slot < end; slot++) out_.weights[slot] = block.Weight(values[slot]);
      if (draw_.has_times) for (int32_t slot = first; slot < end; slot++) out_.times[slot] = block.Time(values[slot]);
      for (int32_t slot = first; slot < end; slot++) values[slot] = block.Neighbor(values[slot]);
      return;
    }
    const Page page(part);
    for (int32_t slot = first; slot < end;) {
      // A load fills every block but the last, so the child is most often found with no search.
      Child child = page.ChildAt(std::min<size_t>(page.length - 1, uint32_t(values[slot]) / kBlockEdges));
      const auto holds = [&] { return child.start <= values[slot] && values[slot] < child.end; };
      if (!holds()) child = page.ChildAt(page.ends.CountUpTo(values[slot]));
      Intact(holds());
      const int32_t from = slot;
      for (; slot < end && holds(); slot++) values[slot] -= child.start;
      tree.Prefetch(child);
      waiting_.push_back({tree, child, from, slot});
    }
  }

  void Finish() {
    for (int depth = 0; !waiting_.empty(); depth++) {
      Intact(depth < kMaxDepth);
      level_.swap(waiting_);
      waiting_.clear();
      for (size_t at = 0; at < level_.size() + kAhead; at++) {
        if (at < level_.size()) Prefetch(level_[at]);
        if (at < kAhead) continue;
        const Visit& visit = level_[at - kAhead];
        Take(visit.tree, visit.tree.Open(visit.child), visit.first, visit.end);
      }
    }
  }

 private:
  static constexpr size_t kAhead = 16, kBlockEdges = 128;

  struct Visit {
    Tree tree;
    Child child;
    int32_t first, end;
  };

  void Prefetch(const Visit& visit) const {
    const Guess guess = visit.tree.GuessOf(visit.child);
    if (!guess.IsInFile()) return;
    const Bytes record = guess.file->At(guess.index);
    __builtin_prefetch(record.data);
    // Where its first neighbour is, if neighbours take three bytes each.
    __builtin_prefetch(record.data + std::min<size_t>(record.size, 14 + 3 * size_t(out_.values[visit.first])));
  }

  const Draw& draw_;
  EdgeLists& out_;
  std::vector<Visit> waiting_, level_;
};

template <class T>
void Append(std::vector<T>& to, const std::vector<T>& from) {
  to.insert(to.end(), from.begin(), from.end());
}

}  // namespace

void DrawEdges(const Draw& draw, const int32_t* nodes, const double* before, size_t count, EdgeLists& out) {
  static thread_local Shuffler threads_shuffler;
  Shuffler& shuffler = threads_shuffler;
  EdgeReader reader(draw, out);
  const bool expires = draw.oldest > -kInfinity;
  out.offsets.reserve(out.offsets.size() + count);
  out.degrees.reserve(out.degrees.size() + count);
  for (size_t group = 0; group < count; group += Table::kGroup) {
    const size_t size = std::min(Table::kGroup, count - group);
    Record heads[Table::kGroup];
    int32_t starts[Table::kGroup] = {};
    draw.table.FindAll(nodes + group, size, {&kHeadSuffix, 1}, heads);
    size_t total = out.values.size();
    for (size_t at = 0; at < size; at++) {
      int32_t end = 0;
      double oldest = std::nan(""), unused;
      if (heads[at].state == Record::kPresent) {
        const auto count_before = [&](double time, double& next) { return CountBefore(Tree(draw.table, nodes[group + at], heads[at]), heads[at].value, time, next); };
        if (expires) starts[at] = count_before(draw.oldest, oldest);
        end = before && draw.has_times ? std::max(starts[at], count_before(before[group + at], unused)) : DegreeOf(heads[at].value);
      }
      out.degrees.push_back(end - starts[at]);
      if (expires) out.oldest.push_back(oldest);
      total += std::min(draw.count, end - starts[at]);
    }
    Require(total <= INT32_MAX, kTooMany);
    const int32_t* degrees = out.degrees.data() + out.degrees.size() - size;
    if (draw.order == Order::kWeighted || draw.order == Order::kHeaviest) {
      for (size_t at = 0; at < size; at++) {
        if (degrees[at] > 0) Race(draw, Tree(draw.table, nodes[group + at], heads[at]), heads[at].value, starts[at], starts[at] + degrees[at], out);
        out.offsets.push_back(int32_t(out.values.size()));
      }
      continue;
    }
    out.values.resize(total);
    if (draw.has_weights) out.weights.resize(total);
    if (draw.has_times) out.times.resize(total);
    for (size_t at = 0; at < size; at++) {
      const int32_t node = nodes[group + at], first = out.offsets.back(), taken = std::min(draw.count, degrees[at]);
      out.offsets.push_back(first + taken);
      if (taken == 0) continue;
      int32_t* positions = out.values.data() + first;
      if (draw.order == Order::kLast) for (int32_t each = 0; each < taken; each++) positions[each] = starts[at] + degrees[at] - 1 - each;
      else if (draw.order == Order::kFirst || (draw.order == Order::kUniform && taken == degrees[at])) std::iota(positions, positions + taken, starts[at]);
      else shuffler.Draw(Mix(draw.key, node), starts[at], degrees[at], taken, positions);
      reader.Take(Tree(draw.table, node, heads[at]), heads[at].value, first, first + taken);
    }
    reader.Finish();
  }
}

EdgeLists DrawInParallel(const Draw& draw, const int32_t* nodes, const double* before, size_t count) {
  EdgeLists all;
  if (count < 2 * kTaskNodes) return DrawEdges(draw, nodes, before, count, all), all;
  std::vector<EdgeLists> shares((count + kTaskNodes - 1) / kTaskNodes);
  std::vector<std::exception_ptr> failures(shares.size());
  const auto task = [&](size_t index) {
    const size_t first = index * kTaskNodes;
    try {
      // Apart from its neighbours in `shares`, which other threads write.
      EdgeLists share;
      share.values.reserve(kTaskNodes * std::min(draw.count, 32));
      DrawEdges(draw, nodes + first, before ? before + first : nullptr, std::min(kTaskNodes, count - first), share);
      shares[index] = std::move(share);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  };
  RunTasks(shares.size(), task);
  for (const auto& failure : failures) if (failure) std::rethrow_exception(failure);
  size_t total = 0;
  for (const EdgeLists& share : shares) total += share.values.size();
  Require(total <= INT32_MAX, kTooMany);
  all.offsets.reserve(count + 1);
  all.values.reserve(total);
  for (const EdgeLists& share : shares) {
    for (size_t at = 1; at < share.offsets.size(); at++) all.offsets.push_back(int32_t(all.values.size()) + share.offsets[at]);
    Append(all.values, share.values), Append(all.weights, share.weights), Append(all.times, share.times);
    Append(all.degrees, share.degrees), Append(all.oldest, share.oldest);
  }
  return all;
}

}  // namespace graphkin
