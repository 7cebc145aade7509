// MPI's collectives as Node-API functions; mpi.ts declares them. Each blocks its thread. A failure inside MPI, such as
// a peer that has died, ends the whole job, which is MPI's default.
#include <mpi.h>
#include <node_api.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

// MPI counts elements in an int, so longer arrays go in parts.
constexpr size_t kPart = 1 << 26;

void Require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(problem);
}

template <class T>
struct Array {
  T* values;
  size_t length;

  Array(napi_env env, napi_value value, napi_typedarray_type wanted) {
    napi_typedarray_type type;
    void* data;
    Require(napi_get_typedarray_info(env, value, &type, &length, &data, nullptr, nullptr) == napi_ok && type == wanted,
            "expected another kind of array");
    values = static_cast<T*>(data);
  }

  template <class Send>
  void InParts(const Send& send) const {
    for (size_t at = 0; at < length; at += kPart) send(values + at, int(std::min(kPart, length - at)));
  }
};

// MPI waits by spinning. That suits the gap between two steps, but not the minutes for which one worker may be alone.
void Await(MPI_Request request) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
    if (std::chrono::steady_clock::now() < patience) std::this_thread::yield();
    else std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

napi_value Start(napi_env env, napi_value) {
  int provided, numbers[2];
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &numbers[0]);
  MPI_Comm_size(MPI_COMM_WORLD, &numbers[1]);
  napi_value result, number;
  napi_create_array(env, &result);
  for (uint32_t at = 0; at < 2; at++) {
    napi_create_int32(env, numbers[at], &number);
    napi_set_element(env, result, at, number);
  }
  return result;
}

// The result is each worker's length as an i64, and then each one's bytes, padded to a multiple of 8.
napi_value Gather(napi_env env, napi_value argument) {
  const Array<uint8_t> own(env, argument, napi_uint8_array);
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int64_t length = int64_t(own.length);
  std::vector<int64_t> lengths(size);
  MPI_Request request;
  MPI_Iallgather(&length, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, MPI_COMM_WORLD, &request);
  Await(request);
  std::vector<int> counts, starts;
  int64_t end = 8 * size;
  for (const int64_t each : lengths) {
    Require(end + each + 8 <= INT_MAX, "the workers cannot exchange more than 2 GiB at once");
    counts.push_back(int(each));
    starts.push_back(int(end));
    end += (each + 7) / 8 * 8;
  }
  void* all;
  napi_value result;
  // The others are already sending, and cannot be told in any other way.
  if (napi_create_buffer(env, size_t(end), &all, &result) != napi_ok) MPI_Abort(MPI_COMM_WORLD, 1);
  std::copy(lengths.begin(), lengths.end(), static_cast<int64_t*>(all));
  MPI_Allgatherv(own.values, int(length), MPI_BYTE, all, counts.data(), starts.data(), MPI_BYTE, MPI_COMM_WORLD);
  return result;
}

napi_value Sum(napi_env env, napi_value argument) {
  Array<float>(env, argument, napi_float32_array).InParts([](float* part, int count) {
    MPI_Allreduce(MPI_IN_PLACE, part, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  });
  return nullptr;
}

napi_value Broadcast(napi_env env, napi_value argument) {
  Array<uint8_t>(env, argument, napi_uint8_array).InParts([](uint8_t* part, int count) {
    MPI_Bcast(part, count, MPI_BYTE, 0, MPI_COMM_WORLD);
  });
  return nullptr;
}

napi_value Finish(napi_env, napi_value) {
  MPI_Finalize();
  return nullptr;
}

template <napi_value (*function)(napi_env, napi_value)>
napi_value Guarded(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value argument;
  napi_get_cb_info(env, info, &count, &argument, nullptr, nullptr);
  try {
    return function(env, argument);
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
    return nullptr;
  }
}

}  // namespace

NAPI_MODULE_INIT() {
  const std::pair<const char*, napi_callback> functions[] = {
      {"start", Guarded<Start>}, {"gather", Guarded<Gather>}, {"sum", Guarded<Sum>},
      {"broadcast", Guarded<Broadcast>}, {"finish", Guarded<Finish>}};
  for (const auto& [name, callback] : functions) {
    napi_value function;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, nullptr, &function);
    napi_set_named_property(env, exports, name, function);
  }
  return exports;
}
