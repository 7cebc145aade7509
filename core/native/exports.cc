#include "exports.h"

namespace graphkin {
namespace {

// Within a function, so that it exists before the first file's constant does.
std::vector<Export>& All() {
  static std::vector<Export> all;
  return all;
}

}  // namespace

const std::vector<Export>& AllExports() { return All(); }

Exports::Exports(std::initializer_list<Export> functions) { All().insert(All().end(), functions); }

}  // namespace graphkin

NAPI_MODULE_INIT() {
  for (const auto& [name, callable] : graphkin::All()) {
    napi_value function;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callable.callback, nullptr, &function);
    napi_set_named_property(env, exports, name, function);
  }
  return exports;
}
