// One relation's draws, for JavaScript; mapped-draw.ts declares the function.
#include "../../core/native/results.h"
#include "draw-argument.h"

namespace graphkin {
namespace {

napi_value DrawLists(Arguments& in) {
  const Draw draw = DrawArgument(in);
  const auto nodes = in.Indexes();
  const EdgeLists lists = DrawInParallel(draw, nodes.values, in.Doubles(true).Exactly(nodes.length), nodes.length);
  Results results;
  results.Add(lists.degrees), results.Add(lists.offsets), results.Add(lists.values);
  results.Add(lists.weights), results.Add(lists.times), results.Add(lists.oldest);
  return results.Finish(in.env());
}

const Exports kExports = {{"drawEdges", Guarded<UnlessDamaged<DrawLists>>}};

}  // namespace
}  // namespace graphkin
