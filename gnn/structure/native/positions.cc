// Stored positions as vectors of length 1; positions.ts has the format, and the same arithmetic.
#include "../../../core/native/exports.h"

namespace graphkin {
namespace {

constexpr size_t kWidth = 64, kAhead = 8;

void PickPositions(Arguments& in) {
  const auto stored = in.Bytes();
  const auto picks = in.Indexes();
  const int32_t* rows = Arguments::Below(picks, stored.Rows(kWidth));
  float* out = in.Output().Exactly(picks.length, kWidth);
  for (size_t row = 0; row < picks.length; row++, out += kWidth) {
    if (row + kAhead < picks.length) __builtin_prefetch(stored.values + size_t(rows[row + kAhead]) * kWidth);
    const auto* codes = reinterpret_cast<const int8_t*>(stored.values) + size_t(rows[row]) * kWidth;
    int squares = 0;
    for (size_t at = 0; at < kWidth; at++) squares += codes[at] * codes[at];
    const double scale = squares > 0 ? 1 / std::sqrt(double(squares)) : 0;
    for (size_t at = 0; at < kWidth; at++) out[at] = float(codes[at] * scale);
  }
}

const Exports kExports = {{"pickPositions", Guarded<PickPositions>}};

}  // namespace
}  // namespace graphkin
