// Weighted and top-weight draws; weighted-draw.ts explains the race.
#include <cmath>

#include "draw.h"

namespace graphkin {
namespace {

struct Runner {
  // A part that the window cuts has no key, and is always read.
  bool has_key;
  double key;
  int32_t start;
  bool is_part;
  Child child;
  int32_t neighbor;
  double weight, time;
};

struct Field {
  bool is_random;
  uint32_t key;
  int32_t from, to;
  std::vector<Runner> runners;

  void Enter(Bytes part, const Runner& parent, uint32_t depth) {
    const size_t first = runners.size();
    const uint32_t stream = Mix(key, depth);
    double lowest = kInfinity;
    const auto enter = [&](Runner runner, int32_t end) {
      if (end <= from || runner.start >= to || runner.weight == 0) return;
      runner.has_key = runner.start >= from && end <= to;
      if (runner.has_key) {
        runner.key = is_random ? std::min(-std::log(UniformAt(stream, runner.start)) / runner.weight, std::numeric_limits<double>::max()) : -runner.weight;
        lowest = std::min(lowest, runner.key);
      }
      runners.push_back(runner);
    };
    if (IsPage(part)) {
      const Page page(part);
      for (size_t at = 0; at < page.length; at++) {
        const Child child = page.ChildAt(at);
        const Column& weights = is_random ? page.total_weights : page.top_weights;
        const double weight = weights ? weights.At(at) : is_random ? child.end - child.start : 1;
        enter({false, 0, parent.start + child.start, true, child, -1, weight, 0}, parent.start + child.end);
      }
    } else {
      const Block block(part);
      for (int32_t at = 0; at < block.degree; at++) {
        enter({false, 0, parent.start + at, false, {}, block.Neighbor(at), block.Weight(at), block.Time(at)}, parent.start + at + 1);
      }
    }
    for (size_t at = first; at < runners.size(); at++) {
      Runner& runner = runners[at];
      if (is_random && parent.has_key && runner.has_key) runner.key = parent.key + (runner.key - lowest);
      Intact(!std::isnan(runner.key));
    }
  }

  // Keeps the best `count` runners, and takes out the parts that have to be read.
  std::vector<Runner> TakeParts(size_t count) {
    const auto cut = std::partition(runners.begin(), runners.end(), [](const Runner& runner) { return runner.has_key; });
    std::vector<Runner> parts(cut, runners.end());
    const auto best = runners.begin() + std::min<size_t>(count, cut - runners.begin());
    std::partial_sort(runners.begin(), best, cut, [](const Runner& a, const Runner& b) { return a.key != b.key ? a.key < b.key : a.start < b.start; });
    const auto is_part = [](const Runner& runner) { return runner.is_part; };
    std::copy_if(runners.begin(), best, std::back_inserter(parts), is_part);
    runners.erase(std::remove_if(runners.begin(), best, is_part), runners.end());
    return parts;
  }
};

}  // namespace

void Race(const Draw& draw, const Tree& tree, Bytes head, int32_t from, int32_t to, EdgeLists& out) {
  Field field{draw.order == Order::kWeighted, Mix(draw.key, tree.node), from, to, {}};
  field.Enter(head, {}, 0);
  for (uint32_t depth = 1;; depth++) {
    const std::vector<Runner> parts = field.TakeParts(draw.count);
    if (parts.empty()) break;
    Intact(depth <= kMaxDepth);
    for (const Runner& part : parts) field.Enter(tree.Open(part.child), part, depth);
  }
  for (const Runner& winner : field.runners) {
    out.values.push_back(winner.neighbor);
    if (draw.has_weights) out.weights.push_back(winner.weight);
    if (draw.has_times) out.times.push_back(winner.time);
  }
}

}  // namespace graphkin
