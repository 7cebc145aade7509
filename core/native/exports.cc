#include "exports.h"

namespace graphkin {
namespace {

// Within a function, so that it exists before the first file's constant does.
std::vector<Export>& All() {
  static std::vector<Export> all;
  return all;
}

}  // namespace

Exports::Exports(std::initializer_list<Export> functions) { All().insert(All().end(), functions); }

}  // namespace graphkin

NAPI_MODULE_INIT() {
  for (const auto& [name, callback] : graphkin::All()) {
    napi_value function;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, nullptr, &function);
    napi_set_named_property(env, exports, name, function);
  }
  return exports;
}
