#pragma once
#include "../../core/native/arguments.h"
#include "kernels.h"

namespace graphkin {

// The next two arguments of a call: the offsets and the indexes of a CSR matrix.
struct SparseArgument {
  const Span<int32_t> offsets, indexes;
  const size_t rows = offsets.length - 1, entries = indexes.length;

  explicit SparseArgument(Arguments& in) : offsets(in.Indexes()), indexes(in.Indexes()) {
    Require(offsets.length > 0 && offsets.values[0] == 0, "offsets must start at 0");
    int falls = 0;
    for (size_t at = 1; at < offsets.length; at++) falls |= offsets.values[at] < offsets.values[at - 1];
    Require(!falls && size_t(offsets.values[rows]) == entries, "offsets must rise to the number of entries");
  }

  Csr Over(size_t columns) const { return {offsets.values, Arguments::Below(indexes, columns), rows}; }
};

}  // namespace graphkin
