// MPI's collectives as Node-API functions; mpi.ts declares them. All but Offer block their thread. A failure inside MPI,
// such as a peer that has died, ends the whole job, which is MPI's default.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <cstring>
#include <thread>
#include <vector>

#include "../../core/native/exports.h"
#include "../../core/native/results.h"

namespace graphkin {
namespace {

// MPI counts elements in an int, so longer arrays go in parts.
constexpr size_t kPart = 1 << 26;

template <class T, class Send>
void InParts(Span<T> whole, const Send& send) {
  for (size_t at = 0; at < whole.length; at += kPart) send(whole.values + at, int(std::min(kPart, whole.length - at)));
}

// MPI waits by spinning. That suits the gap between two steps, but not the minutes for which one worker may be alone.
void Await(MPI_Request request) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
    if (std::chrono::steady_clock::now() < patience) std::this_thread::yield();
    else std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

napi_value Start(Arguments& in) {
  int provided;
  std::vector<int32_t> place(2);
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &place[0]);
  MPI_Comm_size(MPI_COMM_WORLD, &place[1]);
  Results results;
  results.Add(place);
  return results.Finish(in.env());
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

napi_value Offer(Arguments& in) {
  offer.Open(in.Bytes().length);
  int done;
  MPI_Test(&offer.request, &done, MPI_STATUS_IGNORE);
  napi_value result;
  napi_get_boolean(in.env(), done, &result);
  return result;
}

napi_value Gather(Arguments& in) {
  const auto own = in.Bytes();
  offer.Open(own.length);
  Require(offer.length == int64_t(own.length), "another gather is under way");
  Await(offer.request);
  offer.is_open = false;
  const Layout layout(offer.lengths.data(), WorldSize());
  void* all;
  const napi_value result = layout.Allocate(in.env(), &all);
  MPI_Allgatherv(own.values, int(own.length), MPI_BYTE, all, layout.counts.data(), layout.starts.data(), MPI_BYTE,
                 MPI_COMM_WORLD);
  return result;
}

napi_value Deal(Arguments& in) {
  const auto own = in.Bytes();
  const int size = WorldSize();
  Require(own.length >= 8 * size_t(size), "expected a length for each worker");
  std::vector<int64_t> sent(size), received(size);
  std::memcpy(sent.data(), own.values, 8 * size);
  const Layout out(sent.data(), size);
  Require(size_t(out.end) <= own.length, "the lengths are more than the bytes");
  MPI_Alltoall(sent.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, MPI_COMM_WORLD);
  const Layout layout(received.data(), size);
  void* all;
  const napi_value result = layout.Allocate(in.env(), &all);
  MPI_Alltoallv(own.values, out.counts.data(), out.starts.data(), MPI_BYTE, all, layout.counts.data(),
                layout.starts.data(), MPI_BYTE, MPI_COMM_WORLD);
  return result;
}

void Sum(Arguments& in) {
  InParts(in.Floats(), [](float* part, int count) {
    MPI_Allreduce(MPI_IN_PLACE, part, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  });
}

void Broadcast(Arguments& in) {
  const auto bytes = in.Bytes();
  const int root = int(in.Size());
  InParts(bytes, [root](uint8_t* part, int count) { MPI_Bcast(part, count, MPI_BYTE, root, MPI_COMM_WORLD); });
}

void Finish(Arguments&) { MPI_Finalize(); }

const Exports kExports = {
    {"start", Guarded<Start>}, {"offer", Guarded<Offer>}, {"gather", Guarded<Gather>}, {"deal", Guarded<Deal>},
    {"sum", Guarded<Sum>}, {"broadcast", Guarded<Broadcast>}, {"finish", Guarded<Finish>}};

}  // namespace
}  // namespace graphkin
