// Threads for native work that a request waits for. Node's own pool will not do: a slow disk can hold all four of its threads.
#pragma once
#include <node_api.h>

#include <functional>

#include "require.h"

namespace graphkin {

inline void Check(napi_status status) { Require(status == napi_ok, "a call to Node failed"); }

// Returns a promise of `work`, which what it throws rejects with a TypeError. `held` is not collected until then.
napi_value RunInBackground(napi_env env, napi_value held, std::function<void()> work);

// The same work at a low priority, on Linux, where a priority is a thread's own.
std::function<void()> GivingWay(std::function<void()> work);

// Runs `work` once the jobs that this thread has added so far have ended: at once, if there are none.
void AfterBackgroundJobs(napi_env env, std::function<void()> work);

}  // namespace graphkin
