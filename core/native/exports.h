// A file adds its functions to the addon with one constant:
//
//     const Exports kExports = {{"name", Guarded<Function>}};
#pragma once
#include <initializer_list>
#include <type_traits>

#include "arguments.h"

namespace graphkin {

struct Callable {
  napi_callback callback;
  // For a tape of calls. It is null where the function returns a value.
  void (*replay)(Arguments&);
};

struct Export {
  const char* name;
  Callable function;
};

const std::vector<Export>& AllExports();

struct Exports {
  Exports(std::initializer_list<Export> functions);
};

template <auto function>
napi_value CallGuarded(napi_env env, napi_callback_info info) {
  try {
    Arguments in(env, info);
    if constexpr (std::is_void_v<decltype(function(in))>) function(in);
    else return function(in);
  } catch (const std::exception& error) {
    napi_throw_type_error(env, nullptr, error.what());
  }
  return nullptr;
}

constexpr auto Replayable(void (*function)(Arguments&)) { return function; }
constexpr std::nullptr_t Replayable(napi_value (*)(Arguments&)) { return nullptr; }

// `function` takes `Arguments&`, and returns nothing or a `napi_value`. What it throws becomes a TypeError.
template <auto function>
constexpr Callable Guarded = {CallGuarded<function>, Replayable(function)};

}  // namespace graphkin
