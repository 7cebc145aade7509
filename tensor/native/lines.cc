#include "lines.h"

#include "../../core/native/exports.h"

namespace graphkin {
namespace {

// Writes where each line ends, for as many as fit and are whole and plain; the rest of `ends` is left alone. The last kSlack
// of `bytes` are not text. `points` gets the reader's doubts and proofs.
void HashLines(Arguments& in) {
  const auto bytes = in.Bytes();
  const uint8_t separator = uint8_t(in.Size(128));
  const auto roles = in.Indexes();
  const size_t width = in.Size(), count = in.Size();
  const auto keys = in.IndexOutput();
  const auto numbers = in.DoubleOutput();
  const auto labels = in.Output();
  const auto ends = in.IndexOutput();
  int32_t* points = in.IndexOutput().Exactly(2);
  keys.Exactly(ends.length, width, 2), numbers.Exactly(ends.length, count), labels.Exactly(ends.length);
  Require(bytes.length >= kSlack && bytes.length < 1u << 31, "expected text, and room after it");
  for (size_t at = 0; at < roles.length; at++) {
    const int32_t role = roles.values[at];
    Require(role < 0 ? role > kFirstNumber - int64_t(count) : size_t(role % kAlsoNumber) < width && size_t(role / kAlsoNumber) <= count, "a role is out of range");
  }
  LineReader reader{separator, roles.values, roles.length};
  const uint8_t *line = bytes.values, *const end = bytes.values + bytes.length - kSlack;
  points[0] = points[1] = 0;
  for (size_t row = 0; row < ends.length; row++) {
    line = reader.Read(line, end, keys.values + 2 * row * width, numbers.values + row * count, labels.values + row);
    if (!line) return;
    ends.values[row] = int32_t(line - bytes.values);
    points[0] = reader.doubts, points[1] = reader.proofs;
  }
}

const Exports kExports = {{"hashLines", Guarded<HashLines>}};

}  // namespace
}  // namespace graphkin
