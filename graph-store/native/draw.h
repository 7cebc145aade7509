// Draws of edges from a mapped table. They are the very ones of neighbor-sampler.ts, which any other store gets.
#pragma once
#include <limits>

#include "part.h"

namespace graphkin {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The same bits as core/random.ts.
inline uint32_t Mix(uint32_t key, uint32_t counter) {
  const auto scramble = [](uint32_t x) {
    x = (x ^ x >> 16) * 0x21f0aaadu;
    x = (x ^ x >> 15) * 0x735a2d97u;
    return x ^ x >> 15;
  };
  return scramble(scramble(counter ^ 0x9e3779b9u) + key);
}

inline double UniformAt(uint32_t key, uint32_t counter) { return (Mix(key, counter) + 0.5) * 0x1p-32; }

// The order of each node's edges, of which a draw takes the first. It matches ORDERS in mapped-draw.ts.
// `kUniform` takes a list that fits whole and as it lies, and `kShuffled` shuffles that too.
enum class Order { kUniform, kShuffled, kFirst, kLast, kWeighted, kHeaviest, kCount };

struct Draw {
  Table table;
  bool has_weights, has_times;
  // Edges before this have expired; or minus infinity.
  double oldest;
  Order order;
  uint32_t key;
  // The most edges for one node. With 0, only the degrees are found.
  int32_t count;
};

struct EdgeLists {
  std::vector<int32_t> offsets{0}, values;
  std::vector<double> weights, times;
  // For each node: how many edges it could have drawn; and where edges expire, the time of its oldest, or NaN.
  std::vector<int32_t> degrees;
  std::vector<double> oldest;
};

// Adds each node's list to `out`. `before` has a time for each, or is null.
void DrawEdges(const Draw& draw, const int32_t* nodes, const double* before, size_t count, EdgeLists& out);

// The same, on the pool's threads where there are enough nodes.
EdgeLists DrawInParallel(const Draw& draw, const int32_t* nodes, const double* before, size_t count);

// Adds the winners of weighted-draw.ts's race among the positions from `from` up to `to`.
void Race(const Draw& draw, const Tree& tree, Bytes head, int32_t from, int32_t to, EdgeLists& out);

}  // namespace graphkin
