// Encodes a record of arbitrary bytes. The first two choose the attributes that a number and a vector are read from.
#include "../../features/native/plain-row.h"

using namespace graphkin;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const double inputs[] = {-1, 0, 7, 1e308}, outputs[] = {-2, 0, 1, 3};
  const float centre[] = {1, 2, 3};
  const size_t first = data[0] % 4, second = first + data[1] % 4;
  const std::vector<PlainColumn> columns = {{first, 0, 4, true, nullptr, 1, inputs, outputs}, {second, 2, 3, true, centre, 0.5, nullptr, nullptr}};
  std::vector<float> row(6);
  try {
    if (EncodePlain(columns, {data + 2, size - 2}, row.data()) && !(row[0] >= -2 && row[0] <= 3)) __builtin_trap();
  } catch (const Damaged&) {
  }
  return 0;
}
