#pragma once
#include "../../storage/native/table-argument.h"
#include "draw.h"

namespace graphkin {

// The next argument, a `MappedDraw` (mapped-draw.ts).
inline Draw DrawArgument(Arguments& in) {
  Arguments own = in.List();
  return {TableArgument(own), own.Flag(), own.Flag(), own.Number(), Order(own.Size(double(Order::kCount))), uint32_t(own.Size(0x1p32)), int32_t(own.Size())};
}

}  // namespace graphkin
