#pragma once
#include "../../core/native/exports.h"
#include "table.h"

namespace graphkin {

// The next argument, a `MappedTable` (storage/lsm/mapped-table.ts). It is good until the call returns.
Table TableArgument(Arguments& in);

// For a function that reads tables: it returns undefined where the store is damaged.
template <napi_value (*function)(Arguments&)>
napi_value UnlessDamaged(Arguments& in) {
  try {
    return function(in);
  } catch (const Damaged&) {
    return nullptr;
  }
}

}  // namespace graphkin
