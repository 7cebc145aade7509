// A whole hop in one call: every relation's draw, less hidden edges, and the numbering of its sources. It gives what
// sampler.ts does by other means; mapped-hop.ts declares it.
#include <cmath>

#include "../../core/native/results.h"
#include "../../graph-store/native/draw-argument.h"

namespace graphkin {
namespace {

// As in edge-mask.ts.
struct Mask {
  Span<int32_t> pairs;
  bool has_every;

  bool Has(int32_t src, int32_t dst) const {
    const uint32_t last = uint32_t(pairs.length - 1), hash = (uint32_t(src) * 0x85ebca6bu ^ uint32_t(dst)) * 0x9e3779b1u;
    for (uint32_t slot = hash >> __builtin_clz(last) & ~1u, tries = 0; pairs.values[slot] != 0 && tries < last; slot = (slot + 2) & last, tries++) {
      if (uint32_t(pairs.values[slot]) == uint32_t(src) + 1 && pairs.values[slot + 1] == dst) return true;
    }
    return false;
  }

  bool Hides(int32_t src, int32_t dst) const { return Has(src, dst) || (has_every && Has(src, -2)); }
};

struct Relation {
  Draw draw;
  // The view's numbers of the type that it starts at, and the first of the type that it leads to.
  int32_t from, from_end, to;
  // How many nodes of the far type the reader knows.
  int32_t known;
  bool is_forwards, is_backwards;
  std::vector<Mask> masks;

  // The targets that it starts at: their places, their indexes within their type, and their times.
  std::vector<int32_t> rows, nodes;
  std::vector<double> before;
  EdgeLists lists;

  explicit Relation(Arguments&& in)
      : draw(DrawArgument(in)), from(in.Size()), from_end(in.Size()), to(in.Size()), known(in.Size(0x1p31 - to)), is_forwards(in.Flag()), is_backwards(in.Flag()) {
    while (in.HasMore()) {
      masks.push_back({in.Indexes(), in.Flag()});
      const size_t length = masks.back().pairs.length;
      Require(length >= 2 && length <= 1u << 31 && (length & (length - 1)) == 0, "expected a power of two of slots");
    }
  }

  void DrawFor(Span<int32_t> targets, const double* times) {
    rows.resize(targets.length), nodes.resize(targets.length);
    size_t count = 0;
    for (size_t row = 0; row < targets.length; row++) {
      rows[count] = int32_t(row), nodes[count] = targets.values[row] - from;
      count += from <= targets.values[row] && targets.values[row] < from_end;
    }
    rows.resize(count), nodes.resize(count);
    if (times && draw.has_times) for (int32_t row : rows) before.push_back(times[row]);
    const int32_t fanout = draw.count;
    if (!masks.empty()) draw.count = Times(fanout, 2);
    lists = DrawInParallel(draw, nodes.data(), before.empty() ? nullptr : before.data(), count);
    int32_t top = 0;
    for (int32_t neighbor : lists.values) top = std::max(top, neighbor);
    if (!masks.empty() || top >= known) Filter(fanout);
  }

 private:
  static int32_t Times(int32_t count, int factor) { return int32_t(std::min<int64_t>(INT32_MAX, int64_t(count) * factor)); }

  bool Passes(int32_t node, int32_t neighbor) const {
    for (const Mask& mask : masks) {
      if ((is_forwards && mask.Hides(node, neighbor)) || (is_backwards && mask.Hides(neighbor, node))) return false;
    }
    return neighbor < known;
  }

  // Keeps each node's first edges that pass. Under a mask, a node with too few tries again with more.
  void Filter(int32_t fanout) {
    EdgeLists kept;
    kept.values.reserve(lists.values.size());
    for (size_t at = 0; at < nodes.size(); at++) {
      const size_t first = kept.values.size();
      const auto keep = [&](const EdgeLists& drawn, size_t row, int32_t count) {
        for (int32_t slot = drawn.offsets[row]; slot < drawn.offsets[row + 1] && kept.values.size() - first < size_t(fanout); slot++) {
          if (!Passes(nodes[at], drawn.values[slot])) continue;
          kept.values.push_back(drawn.values[slot]);
          if (draw.has_weights) kept.weights.push_back(drawn.weights[slot]);
          if (draw.has_times) kept.times.push_back(drawn.times[slot]);
        }
        return masks.empty() || kept.values.size() - first == size_t(fanout) || drawn.offsets[row + 1] - drawn.offsets[row] < count || count == INT32_MAX;
      };
      if (!keep(lists, at, draw.count)) {
        for (Draw more = draw;;) {
          kept.values.resize(first), kept.weights.resize(draw.has_weights ? first : 0), kept.times.resize(draw.has_times ? first : 0);
          more.count = Times(more.count, 8);
          EdgeLists again;
          DrawEdges(more, &nodes[at], before.empty() ? nullptr : &before[at], 1, again);
          if (keep(again, 0, more.count)) break;
        }
      }
      Require(kept.values.size() <= INT32_MAX, "a draw must have under 2^31 edges");
      kept.offsets.push_back(int32_t(kept.values.size()));
    }
    kept.oldest = std::move(lists.oldest);
    lists = std::move(kept);
  }
};

// Each of these replaces `nodes` by their places among the distinct ones, in order of appearance, and returns those.
// The first `kept` all count as distinct, and later ones lead to the last copy.

// For nodes below `span`, which is not much more than their number.
std::vector<int32_t> NumberDirectly(std::vector<int32_t>& nodes, size_t kept, size_t span) {
  std::vector<int32_t> sources(std::min(nodes.size(), kept + span) + 1), places(span, -1);
  int32_t count = 0;
  for (; size_t(count) < kept; count++) sources[count] = nodes[count], places[nodes[count]] = count;
  for (size_t at = kept; at < nodes.size(); at++) {
    const int32_t node = nodes[at], known = places[node], is_new = known >> 31;
    sources[count] = node;
    places[node] = nodes[at] = (count & is_new) | (known & ~is_new);
    count -= is_new;
  }
  sources.resize(count);
  return sources;
}

// With `times`, a node at two times is two sources, and `times` become the sources'.
template <bool kTimed>
std::vector<int32_t> NumberByHash(std::vector<int32_t>& nodes, size_t kept, std::vector<double>& times) {
  const int bits = std::min(31, 64 - __builtin_clzll(2 * nodes.size() + 8));
  const uint32_t last = (1u << bits) - 1;
  // A slot has a place in `sources`, whose entry 0 is for none.
  std::vector<uint32_t> slots(size_t(last) + 1);
  std::vector<int32_t> sources(nodes.size() + 2);
  const auto slot_of = [&](size_t at) {
    uint32_t hash = nodes[at];
    if (kTimed) hash ^= uint32_t(Read<uint64_t>(reinterpret_cast<const uint8_t*>(&(times[at] += 0.0))) * 0x9e3779b97f4a7c15u >> 32);
    return hash * 0x9e3779b1u >> (32 - bits);
  };
  uint32_t count = 1;
  for (size_t at = 0; at < nodes.size(); at++) {
    if (at + 8 < nodes.size()) __builtin_prefetch(&slots[slot_of(at + 8)]);
    const int32_t node = nodes[at];
    // So an empty slot ends the search with no test of its own.
    sources[0] = node;
    uint32_t slot = slot_of(at);
    while (sources[slots[slot]] != node || (kTimed && slots[slot] != 0 && times[slots[slot] - 1] != times[at])) slot = (slot + 1) & last;
    const uint32_t is_new = -uint32_t((slots[slot] == 0) | (at < kept));
    sources[count] = node;
    if (kTimed) times[count - 1] = times[at];
    slots[slot] = (count & is_new) | (slots[slot] & ~is_new);
    nodes[at] = int32_t(slots[slot] - 1);
    count -= is_new;
  }
  if (kTimed) times.resize(count - 1);
  sources.resize(count);
  sources.erase(sources.begin());
  return sources;
}

napi_value SampleHop(Arguments& in) {
  const auto targets = in.Indexes();
  const double* before = in.Doubles(true).Exactly(targets.length);
  const size_t kept = in.Flag() ? targets.length : 0;
  const auto own_times = in.Doubles(true), passed_times = in.Doubles(true);
  own_times.Exactly(targets.length), passed_times.Exactly(targets.length);
  Require(own_times.given == passed_times.given, "expected both kinds of times, or neither");
  size_t span = 0, total = kept;
  for (size_t row = 0; row < targets.length; row++) span = std::max<size_t>(span, size_t(uint32_t(targets.values[row])) + 1);
  Require(span <= INT32_MAX, "a target is out of range");
  std::vector<Relation> relations;
  for (Arguments list = in.List(); list.HasMore();) relations.emplace_back(list.List());

  std::vector<int32_t> offsets(targets.length + 1);
  for (Relation& each : relations) {
    each.DrawFor(targets, before);
    span = std::max<size_t>(span, each.to + each.known);
    Require((total += each.lists.values.size()) < INT32_MAX, "a hop must have under 2^31 edges");
    for (size_t at = 0; at < each.rows.size(); at++) offsets[each.rows[at] + 1] += each.lists.offsets[at + 1] - each.lists.offsets[at];
  }
  for (size_t row = 0; row < targets.length; row++) offsets[row + 1] += offsets[row];

  // Within a row, edges come relation after relation. `visit` gets each relation's edge, and its place among them all.
  std::vector<int32_t> nodes(total);
  const auto each_edge = [&](const auto& visit) {
    std::vector<int32_t> next = offsets;
    for (Relation& each : relations) {
      int32_t* const values = each.lists.values.data();
      const int32_t to = each.to;
      if (relations.size() == 1) for (size_t slot = 0; slot < total - kept; slot++) visit(values[slot], nodes[kept + slot], to);
      else for (size_t at = 0; at < each.rows.size(); at++) {
        for (int32_t slot = each.lists.offsets[at]; slot < each.lists.offsets[at + 1]; slot++) visit(values[slot], nodes[kept + next[each.rows[at]]++], to);
      }
    }
  };
  std::copy_n(targets.values, kept, nodes.begin());
  each_edge([](int32_t neighbor, int32_t& node, int32_t to) { node = neighbor + to; });
  std::vector<double> times(own_times.values, own_times.values + (own_times.given ? kept : 0));
  for (size_t row = 0; row < passed_times.length; row++) times.resize(kept + offsets[row + 1], passed_times.values[row]);
  const std::vector<int32_t> sources = own_times.given      ? NumberByHash<true>(nodes, kept, times)
                                       : span <= 4 * total ? NumberDirectly(nodes, kept, span)
                                                           : NumberByHash<false>(nodes, kept, times);
  if (relations.size() > 1) each_edge([](int32_t& index, int32_t place, int32_t) { index = place; });
  nodes.erase(nodes.begin(), nodes.begin() + kept);

  Results results;
  results.Add(sources), results.Add(offsets), results.Add(nodes), results.Add(times);
  for (Relation& each : relations) {
    EdgeLists& lists = each.lists;
    if (relations.size() > 1) {
      std::vector<int32_t> all(targets.length + 1);
      for (size_t at = 0; at < each.rows.size(); at++) all[each.rows[at] + 1] = lists.offsets[at + 1];
      for (size_t row = 0; row < targets.length; row++) all[row + 1] = std::max(all[row + 1], all[row]);
      lists.offsets = std::move(all);
      results.Add(lists.offsets), results.Add(lists.values);
    }
    if (each.draw.has_weights) results.Add(lists.weights);
    if (each.draw.has_times) results.Add(lists.times);
    if (each.draw.oldest > -kInfinity) results.Add(each.nodes), results.Add(lists.oldest);
  }
  return results.Finish(in.env());
}

const Exports kExports = {{"sampleHop", Guarded<UnlessDamaged<SampleHop>>}};

}  // namespace
}  // namespace graphkin
