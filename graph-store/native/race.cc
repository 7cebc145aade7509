// Weighted and top-weight draws; weighted-draw.ts explains the race.
#include <cmath>

#include "draw.h"

namespace graphkin {
namespace {

struct Runner {
  // A part that the window cuts has no key, and is always read.
  bool has_key;
  double key;
  int32_t start, end;
  double weight;
  // A part has its number, and an edge its neighbour and time.
  uint32_t part = 0;
  int32_t neighbor = -1;
  double time = 0;
};

struct Field {
  bool is_random;
  uint32_t key;
  int32_t from, to;
  std::vector<Runner> runners;
  // The last of the best runners, once there are enough. Each holds an edge with its key, so nothing behind it can win.
  double worst_key = kInfinity;
  int32_t worst_end = INT32_MAX;

  bool CanWin(double runner_key, int32_t start) const { return runner_key < worst_key || (runner_key == worst_key && start < worst_end); }

  void Enter(Bytes part, const Runner& parent, uint32_t depth) {
    const size_t first = runners.size();
    const uint32_t stream = Mix(key, depth);
    double lowest = kInfinity;
    // Returns the runner, to be filled in, unless it is out of the race.
    const auto enter = [&](int32_t start, int32_t end, double weight) -> Runner* {
      if (end <= from || start >= to || weight == 0) return nullptr;
      if (start < from || end > to) return &runners.emplace_back(Runner{false, 0, start, end, weight});
      const double own = is_random ? std::min(-std::log(UniformAt(stream, start)) / weight, std::numeric_limits<double>::max()) : -weight;
      Intact(!std::isnan(own));
      lowest = std::min(lowest, own);
      // The lowest key can only fall, and so this one can only rise.
      if (!CanWin(is_random && parent.has_key ? parent.key + (own - lowest) : own, start)) return nullptr;
      return &runners.emplace_back(Runner{true, own, start, end, weight});
    };
    if (IsPage(part)) {
      const Page page(part);
      const Column& weights = is_random ? page.total_weights : page.top_weights;
      for (size_t at = 0; at < page.length; at++) {
        const Child child = page.ChildAt(at);
        const double weight = weights ? weights.At(at) : is_random ? child.end - child.start : 1;
        if (Runner* runner = enter(parent.start + child.start, parent.start + child.end, weight)) runner->part = child.part;
      }
    } else {
      const Block block(part);
      for (int32_t at = 0; at < block.degree; at++) {
        if (Runner* runner = enter(parent.start + at, parent.start + at + 1, block.Weight(at))) runner->neighbor = block.Neighbor(at), runner->time = block.Time(at);
      }
    }
    for (size_t at = first; at < runners.size(); at++) {
      Runner& runner = runners[at];
      if (is_random && parent.has_key && runner.has_key) runner.key = parent.key + (runner.key - lowest);
      Intact(!std::isnan(runner.key));
    }
  }

  // Keeps the best `count` of the runners with keys, in order, ahead of those with none.
  void Trim(size_t count) {
    const auto cut = std::partition(runners.begin(), runners.end(), [](const Runner& runner) { return runner.has_key; });
    const auto best = runners.begin() + std::min<size_t>(count, cut - runners.begin());
    std::partial_sort(runners.begin(), best, cut, [](const Runner& a, const Runner& b) { return a.key != b.key ? a.key < b.key : a.start < b.start; });
    if (count > 0 && size_t(best - runners.begin()) == count && CanWin(best[-1].key, best[-1].end - 1)) worst_key = best[-1].key, worst_end = best[-1].end;
    runners.erase(best, cut);
  }

  std::vector<Runner> TakeParts() {
    const auto is_part = [](const Runner& runner) { return runner.neighbor < 0; };
    std::vector<Runner> parts;
    std::copy_if(runners.begin(), runners.end(), std::back_inserter(parts), is_part);
    runners.erase(std::remove_if(runners.begin(), runners.end(), is_part), runners.end());
    return parts;
  }
};

}  // namespace

void Race(const Draw& draw, const Tree& tree, Bytes head, int32_t from, int32_t to, EdgeLists& out) {
  Field field{draw.order == Order::kWeighted, Mix(draw.key, tree.node), from, to, {}};
  field.Enter(head, {}, 0);
  field.Trim(draw.count);
  for (uint32_t depth = 1;; depth++) {
    const std::vector<Runner> parts = field.TakeParts();
    if (parts.empty()) break;
    Intact(depth <= kMaxDepth);
    for (const Runner& part : parts) {
      if (part.has_key && !field.CanWin(part.key, part.start)) continue;
      field.Enter(tree.Open({part.part, part.start, part.end}), part, depth);
      field.Trim(draw.count);
    }
  }
  for (const Runner& winner : field.runners) {
    out.values.push_back(winner.neighbor);
    if (draw.has_weights) out.weights.push_back(winner.weight);
    if (draw.has_times) out.times.push_back(winner.time);
  }
}

}  // namespace graphkin
