// Reads arbitrary bytes as the lines of a log. The first five choose the separator and the columns' roles.
#include "../../tensor/native/lines.h"

using namespace graphkin;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 5 + kSlack) return 0;
  int32_t roles[4], keys[4];
  for (size_t at = 0; at < 4; at++) {
    roles[at] = data[1 + at] % 6 - 4;
    if (roles[at] >= 0) roles[at] += kAlsoNumber * (data[1 + at] / 6 % 3);
  }
  LineReader reader{uint8_t(data[0] & 127), roles, size_t(1 + data[1] / 64)};
  double numbers[2];
  float label;
  const uint8_t* const end = data + size - kSlack;
  for (const uint8_t* line = data + 5; line; line = reader.Read(line, end, keys, numbers, &label)) {
    if (line > end) __builtin_trap();
  }
  return 0;
}
