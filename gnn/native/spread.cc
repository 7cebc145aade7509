// One step of a whole-graph iteration, for a block of nodes. gnn/structure/spread.ts declares it, and has the same in JavaScript.
#include <algorithm>
#include <cstring>

#include "../../core/native/exports.h"
#include "../../tensor/native/sparse-argument.h"

namespace graphkin {
namespace {

// The step waits on memory and not on arithmetic, so the narrowest vectors do, and every processor gives the same bits.
typedef float Floats __attribute__((vector_size(16)));
typedef uint32_t Words __attribute__((vector_size(16)));

constexpr size_t kTaskRows = 64;
// Cache lines that are asked for before they are needed. With 24, the step took twice as long.
constexpr int32_t kPrefetchAhead = 128;

struct Step {
  const int32_t *offsets, *indexes;
  size_t rows, first;
  const int32_t* source;
  float regulariser, keep;
  int32_t* out;
};

inline Words Load(const int32_t* from) {
  Words words;
  std::memcpy(&words, from, sizeof words);
  return words;
}

template <size_t kVectors>
void SpreadRows(const void* context, size_t task) {
  constexpr size_t kWords = 4 * kVectors;
  constexpr int32_t kRowsAhead = kPrefetchAhead / int32_t((kWords + 15) / 16);
  const Step step = *static_cast<const Step*>(context);
  const int32_t last = step.offsets[step.rows] - 1;
  for (size_t row = task * kTaskRows; row < std::min(step.rows, (task + 1) * kTaskRows); row++) {
    const int32_t begin = step.offsets[row], end = step.offsets[row + 1];
    Floats low[kVectors] = {}, high[kVectors] = {};
    for (int32_t entry = begin; entry < end; entry++) {
      const int32_t* ahead = step.source + size_t(step.indexes[std::min(entry + kRowsAhead, last)]) * kWords;
      for (size_t at = 0; at < kWords; at += 16) __builtin_prefetch(ahead + at);
      const int32_t* from = step.source + size_t(step.indexes[entry]) * kWords;
#pragma GCC unroll 8
      for (size_t at = 0; at < kVectors; at++) {
        const Words words = Load(from + 4 * at);
        low[at] += Floats(words << 16);
        high[at] += Floats(words & 0xffff0000);
      }
    }
    const float factor = end > begin ? 1 / (float(end - begin) + step.regulariser) : 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < kVectors; at++) {
      const Words own = Load(step.source + (step.first + row) * kWords + 4 * at);
      const Words first = Words(low[at] * factor + Floats(own << 16) * step.keep) + 0x8000;
      const Words second = Words(high[at] * factor + Floats(own & 0xffff0000) * step.keep) + 0x8000;
      const Words both = (first >> 16) | (second & 0xffff0000);
      std::memcpy(step.out + row * kWords + 4 * at, &both, sizeof both);
    }
  }
}

void Spread(Arguments& in) {
  const SparseArgument block(in);
  const size_t first = in.Size();
  const auto source = in.Indexes();
  const size_t words = in.Size();
  const float regulariser = float(in.Number()), keep = float(in.Number());
  Require(block.entries < INT32_MAX - kPrefetchAhead, "the block has too many edges");
  const size_t rows = block.rows, nodes = source.Rows(words);
  Require(first + rows <= nodes, "the block lies beyond the source");
  const Step step{block.offsets.values, in.Below(block.indexes, nodes), rows, first, source.values, regulariser, keep, in.IndexOutput().Exactly(rows, words)};
  const auto run = words == 4 ? SpreadRows<1> : words == 8 ? SpreadRows<2> : words == 16 ? SpreadRows<4> : words == 32 ? SpreadRows<8> : nullptr;
  Require(run != nullptr, "a row has 4, 8, 16 or 32 words");
  RunTasks((rows + kTaskRows - 1) / kTaskRows, run, &step);
}

const Exports kExports = {{"spread", Guarded<Spread>}};

}  // namespace
}  // namespace graphkin
