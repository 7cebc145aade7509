// Threads for native work that a request waits for. Node's own pool will not do: a slow disk can hold all four of its threads.
#pragma once
#include <node_api.h>

#include <functional>

namespace graphkin {

// Returns a promise of `work`, which what it throws rejects with a TypeError. `held` is not collected until then.
napi_value RunInBackground(napi_env env, napi_value held, std::function<void()> work);

}  // namespace graphkin
