#include "../../core/native/exports.h"

namespace graphkin {
namespace {

// V8 starts an incremental collection, which marks on other threads, once memory outside its heap has grown by 64 MiB
// and is past its peak since the last one. This claims such a growth for a moment.
void StartCollection(Arguments& in) {
  const int64_t growth = int64_t(in.Size(0x1p53));
  int64_t total;
  napi_adjust_external_memory(in.env(), growth, &total);
  napi_adjust_external_memory(in.env(), -growth, &total);
}

const Exports kExports = {{"startCollection", Guarded<StartCollection>}};

}  // namespace
}  // namespace graphkin
