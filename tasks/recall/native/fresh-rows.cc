// The new pairs that walks from some items met. ../counts/fresh-rows.ts describes them, and does the same in plain loops.
#include "../../../core/native/exports.h"
#include "../../../tensor/native/sparse-argument.h"
#include "places.h"

namespace graphkin {
namespace {

struct Pair {
  float value = 0, second = 0, users = 0, stand_for = 0;
  // The last visit that met it, plus 1.
  size_t visit = 0;
};

void CountFreshRows(Arguments& in) {
  Arguments visits = in.List();
  const auto items = visits.Indexes();
  const SparseArgument by_item(visits);
  const auto visitors = by_item.indexes;
  const float* visit_levels = visits.Floats().Exactly(visitors.length);
  const float* visit_freshness = visits.Floats().Exactly(visitors.length);
  const float* strides = visits.Floats().Exactly(visitors.length);
  const int32_t* starts = by_item.offsets.Exactly(items.length + 1);

  Arguments neighbors = in.List();
  const SparseArgument by_user(neighbors);
  const auto slots = by_user.indexes;
  const float* levels = neighbors.Floats().Exactly(slots.length);
  const float* freshness = neighbors.Floats().Exactly(slots.length);
  const auto degrees = neighbors.Indexes();
  const bool is_timed = neighbors.Flag();
  const int32_t* offsets = by_user.offsets.Exactly(degrees.length + 1);
  const int32_t* users = Arguments::Below(visitors, degrees.length);

  const auto steps = in.Doubles(true);
  Require(!steps.given || steps.length % 2 == 1, "steps must run as far each way");
  const ptrdiff_t most_steps = ptrdiff_t(steps.length / 2);

  size_t most = 0;
  for (size_t visit = 0; visit < visitors.length; visit++) most += size_t(offsets[users[visit] + 1] - offsets[users[visit]]);
  Arguments out = in.List();
  int32_t* ends = out.IndexOutput().Exactly(items.length + 1);
  int32_t* rows = out.IndexOutput().Exactly(most);
  float* values = out.Output().Exactly(most);
  float* second = out.Output().Exactly(most);

  std::vector<Pair> pairs;
  size_t count = 0;
  for (size_t row = 0; row < items.length; row++) {
    const int32_t item = items.values[row];
    Places places;
    for (int32_t visit = starts[row]; visit < starts[row + 1]; visit++) places.Cover(slots.values + offsets[users[visit]], size_t(offsets[users[visit] + 1] - offsets[users[visit]]));
    pairs.assign(places.room(), Pair{});
    // In the order in which they first counted.
    std::vector<uint32_t> counted;
    counted.reserve(places.room());
    for (size_t visit = size_t(starts[row]); visit < size_t(starts[row + 1]); visit++) {
      const ptrdiff_t start = offsets[users[visit]], end = offsets[users[visit] + 1];
      const ptrdiff_t own = steps.given ? std::find(slots.values + start, slots.values + end, item) - slots.values : start;
      if (own == end) continue;
      const double degree = degrees.values[users[visit]], stale = 1 - double(visit_freshness[visit]);
      const float spread = float(1 / std::sqrt(degree));
      const float stride = float(strides[visit] * (is_timed ? 1 : degree / double(end - start)));
      for (ptrdiff_t at = start; at < end; at++) {
        const size_t place = places.Add(slots.values[at]);
        Pair& pair = pairs[place];
        if (slots.values[at] == item || pair.visit == visit + 1) continue;
        pair.visit = visit + 1;
        const double is_new = 1 - stale * (1 - double(freshness[at]));
        if (is_new == 0 || (steps.given && std::abs(own - at) > most_steps)) continue;
        if (pair.users == 0) counted.push_back(uint32_t(place));
        const float share = steps.given ? float(steps.values[most_steps + own - at]) : spread;
        const float amount = float(is_new) * share * std::sqrt(visit_levels[visit] * levels[at]);
        pair.value += amount;
        pair.second += amount * (steps.given ? float(at < own) : share);
        pair.users++;
        pair.stand_for += stride;
      }
    }
    for (const uint32_t place : counted) {
      const Pair& pair = pairs[place];
      const float stride = pair.users == 1 ? 1 : 1 + (pair.stand_for / pair.users - 1) * (1 - 1 / pair.users);
      rows[count] = places.slots()[place];
      values[count] = stride * pair.value;
      second[count++] = stride * pair.second;
    }
    ends[row + 1] = int32_t(count);
  }
}

const Exports kExports = {{"countFreshRows", Guarded<CountFreshRows>}};

}  // namespace
}  // namespace graphkin
