// MPI's collectives as Node-API functions; mpi.ts declares them. All but Offer block their thread. A failure inside MPI,
// such as a peer that has died, ends the whole job, which is MPI's default.
#include <mpi.h>
#include <node_api.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <cstring>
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

int WorldSize() {
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

// Where each worker's bytes lie in a buffer: the lengths as i64s come first, and then the bytes, padded to multiples of 8.
struct Layout {
  std::vector<int> counts, starts;
  int64_t end;

  Layout(const int64_t* lengths, int size) : end(8 * size) {
    for (int rank = 0; rank < size; rank++) {
      Require(lengths[rank] >= 0 && lengths[rank] <= INT_MAX - 8 - end, "the workers cannot exchange more than 2 GiB at once");
      counts.push_back(int(lengths[rank]));
      starts.push_back(int(end));
      end += (lengths[rank] + 7) / 8 * 8;
    }
  }

  napi_value Allocate(napi_env env, void** bytes) const {
    napi_value buffer;
    // The others are already sending, and cannot be told in any other way.
    if (napi_create_buffer(env, size_t(end), bytes, &buffer) != napi_ok) MPI_Abort(MPI_COMM_WORLD, 1);
    std::copy(counts.begin(), counts.end(), static_cast<int64_t*>(*bytes));
    return buffer;
  }
};

// The first half of a gather, which may outlive a call.
struct {
  bool is_open = false;
  int64_t length;
  std::vector<int64_t> lengths;
  MPI_Request request;

  void Open(size_t own) {
    if (is_open) return;
    is_open = true;
    length = int64_t(own);
    lengths.resize(WorldSize());
    MPI_Iallgather(&length, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, MPI_COMM_WORLD, &request);
  }
} offer;

napi_value Offer(napi_env env, napi_value argument) {
  offer.Open(Array<uint8_t>(env, argument, napi_uint8_array).length);
  int done;
  MPI_Test(&offer.request, &done, MPI_STATUS_IGNORE);
  napi_value result;
  napi_get_boolean(env, done, &result);
  return result;
}

napi_value Gather(napi_env env, napi_value argument) {
  const Array<uint8_t> own(env, argument, napi_uint8_array);
  offer.Open(own.length);
  Require(offer.length == int64_t(own.length), "another gather is under way");
  Await(offer.request);
  offer.is_open = false;
  const Layout layout(offer.lengths.data(), WorldSize());
  void* all;
  const napi_value result = layout.Allocate(env, &all);
  MPI_Allgatherv(own.values, int(own.length), MPI_BYTE, all, layout.counts.data(), layout.starts.data(), MPI_BYTE,
                 MPI_COMM_WORLD);
  return result;
}

napi_value Deal(napi_env env, napi_value argument) {
  const Array<uint8_t> own(env, argument, napi_uint8_array);
  const int size = WorldSize();
  Require(own.length >= 8 * size_t(size), "expected a length for each worker");
  std::vector<int64_t> sent(size), received(size);
  std::memcpy(sent.data(), own.values, 8 * size);
  const Layout out(sent.data(), size);
  Require(size_t(out.end) <= own.length, "the lengths are more than the bytes");
  MPI_Alltoall(sent.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, MPI_COMM_WORLD);
  const Layout in(received.data(), size);
  void* all;
  const napi_value result = in.Allocate(env, &all);
  MPI_Alltoallv(own.values, out.counts.data(), out.starts.data(), MPI_BYTE, all, in.counts.data(), in.starts.data(),
                MPI_BYTE, MPI_COMM_WORLD);
  return result;
}

napi_value Sum(napi_env env, napi_value argument) {
  Array<float>(env, argument, napi_float32_array).InParts([](float* part, int count) {
    MPI_Allreduce(MPI_IN_PLACE, part, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  });
  return nullptr;
}

napi_value Broadcast(napi_env env, napi_value argument) {
  napi_value bytes, rank;
  int root;
  Require(napi_get_named_property(env, argument, "bytes", &bytes) == napi_ok && napi_get_named_property(env, argument, "from", &rank) == napi_ok &&
              napi_get_value_int32(env, rank, &root) == napi_ok,
          "expected bytes and the rank that has them");
  Array<uint8_t>(env, bytes, napi_uint8_array).InParts([root](uint8_t* part, int count) {
    MPI_Bcast(part, count, MPI_BYTE, root, MPI_COMM_WORLD);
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
      {"start", Guarded<Start>}, {"offer", Guarded<Offer>}, {"gather", Guarded<Gather>}, {"deal", Guarded<Deal>},
      {"sum", Guarded<Sum>}, {"broadcast", Guarded<Broadcast>}, {"finish", Guarded<Finish>}};
  for (const auto& [name, callback] : functions) {
    napi_value function;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, nullptr, &function);
    napi_set_named_property(env, exports, name, function);
  }
  return exports;
}
