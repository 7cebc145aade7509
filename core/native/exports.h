// A file adds its functions to the addon with one constant:
//
//     const Exports kExports = {{"name", Guarded<Function>}};
#pragma once
#include <initializer_list>
#include <type_traits>

#include "arguments.h"

namespace graphkin {

struct Export {
  const char* name;
  napi_callback callback;
};

struct Exports {
  Exports(std::initializer_list<Export> functions);
};

// `function` takes `Arguments&`, and returns nothing or a `napi_value`. What it throws becomes a TypeError.
template <auto function>
napi_value Guarded(napi_env env, napi_callback_info info) {
  try {
    Arguments in(env, info);
    if constexpr (std::is_void_v<decltype(function(in))>) function(in);
    else return function(in);
  } catch (const std::exception& error) {
    napi_throw_type_error(env, nullptr, error.what());
  }
  return nullptr;
}

}  // namespace graphkin
