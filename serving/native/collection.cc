#include "../../core/native/exports.h"

namespace graphkin {
namespace {

// V8 starts an incremental collection, which marks on other threads, once memory outside its heap has grown by 64 MiB.
void StartCollection(Arguments& in) {
  constexpr int64_t kGrowth = 80 << 20;
  int64_t total;
  napi_adjust_external_memory(in.env(), kGrowth, &total);
  napi_adjust_external_memory(in.env(), -kGrowth, &total);
}

const Exports kExports = {{"startCollection", Guarded<StartCollection>}};

}  // namespace
}  // namespace graphkin
