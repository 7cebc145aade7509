// Buffers that can be freed at once: private memory within a limit, and scratch files, which core/large-arrays.ts declares;
// and a store's read-only files, which storage/lsm/file-bytes.ts does.
#include <fcntl.h>
#include <node_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "background.h"
#include "exports.h"

namespace graphkin {
namespace {

enum Place { kMemory, kFile, kStore };

struct Mapping {
  void* start;
  size_t bytes;
  Place place;
  // A mapping starts at a page, and its buffer this much later.
  size_t skip;

  void* Values() const { return static_cast<char*>(start) + skip; }
};

// For all threads. Never destroyed: finalizers run late.
std::mutex& guard = *new std::mutex;
std::unordered_map<void*, Mapping*>& live = *new std::unordered_map<void*, Mapping*>;
size_t totals[3];

// Takes a mapping off the books, and gives the way to unmap it.
std::function<void()> Retire(Mapping& mapping) {
  live.erase(mapping.Values());
  totals[mapping.place] -= mapping.bytes;
  return [start = std::exchange(mapping.start, nullptr), bytes = mapping.skip + mapping.bytes] { munmap(start, bytes); };
}

void Finalize(napi_env, void*, void* hint) {
  const std::lock_guard<std::mutex> held(guard);
  const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(hint));
  if (mapping->start) Retire(*mapping)();
}

constexpr double kAnySize = 0x1p53;

// Null if its place would then hold more than `limit`.
napi_value Map(napi_env env, Place place, int descriptor, size_t bytes, int flags, size_t limit = SIZE_MAX, size_t offset = 0) {
  const size_t skip = offset % size_t(sysconf(_SC_PAGESIZE));
  Mapping* mapping;
  {
    const std::lock_guard<std::mutex> held(guard);
    if (totals[place] + bytes > limit) return nullptr;
    void* start = mmap(nullptr, skip + bytes, place == kStore ? PROT_READ : PROT_READ | PROT_WRITE, flags, descriptor, off_t(offset - skip));
    if (start == MAP_FAILED) throw std::runtime_error(std::strerror(errno));
#ifdef MADV_HUGEPAGE
    // Graph work reads all over an array, and with small pages each read would also miss the TLB.
    if (place != kStore) madvise(start, skip + bytes, MADV_HUGEPAGE);
#endif
    totals[place] += bytes;
    mapping = new Mapping{start, bytes, place, skip};
    live[mapping->Values()] = mapping;
  }
  napi_value buffer;
  if (napi_create_external_arraybuffer(env, mapping->Values(), bytes, Finalize, mapping, &buffer) != napi_ok)
    throw std::runtime_error("this release of Node has no arrays that long");
  return buffer;
}

napi_value MapMemory(Arguments& in) {
  const size_t bytes = in.Size(kAnySize);
  return Map(in.env(), kMemory, -1, bytes, MAP_PRIVATE | MAP_ANONYMOUS, in.Size(kAnySize));
}

napi_value MapScratch(Arguments& in) {
  const int descriptor = int(in.Size());
  const size_t bytes = in.Size(kAnySize);
#ifdef __linux__
  const int problem = posix_fallocate(descriptor, 0, off_t(bytes));
#else
  const int problem = ftruncate(descriptor, off_t(bytes)) == 0 ? 0 : errno;
#endif
  if (problem != 0) throw std::runtime_error(std::strerror(problem));
  return Map(in.env(), kFile, descriptor, bytes, MAP_SHARED);
}

napi_value MapCopy(Arguments& in) {
  const int descriptor = int(in.Size());
  const size_t bytes = in.Size(kAnySize);
  return Map(in.env(), kFile, descriptor, bytes, MAP_PRIVATE | MAP_NORESERVE, SIZE_MAX, in.Size(kAnySize));
}

napi_value MapFile(Arguments& in) {
  const int descriptor = int(in.Size());
  return Map(in.env(), kStore, descriptor, in.Size(kAnySize), MAP_SHARED);
}

// Zeros take the file's place, so that its disk space comes back now, and a view that is left over reads nothing unmapped.
void ReleaseFile(Arguments& in) {
  void* start;
  size_t bytes;
  Require(napi_get_arraybuffer_info(in.env(), in.Next(), &start, &bytes) == napi_ok, "expected a mapping");
  const std::lock_guard<std::mutex> held(guard);
  Require(live.count(start) > 0 && live[start]->place == kStore, "expected a mapping");
  if (mmap(start, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) throw std::runtime_error(std::strerror(errno));
}

void Unmap(Arguments& in) {
  const napi_value buffer = in.Next();
  void* start;
  size_t bytes;
  if (napi_get_arraybuffer_info(in.env(), buffer, &start, &bytes) != napi_ok) return;
  {
    const std::lock_guard<std::mutex> held(guard);
    const auto found = live.find(start);
    if (found == live.end() || found->second->place == kStore) return;
    AfterBackgroundJobs(in.env(), Retire(*found->second));
  }
  // Its views become empty, and so read nothing that is unmapped.
  napi_detach_arraybuffer(in.env(), buffer);
}

// Touches each page, and changes no byte. MADV_POPULATE_WRITE would hold a lock that every other thread needs to map memory.
void Populate(Arguments& in) {
  const auto bytes = in.Bytes();
  const size_t page = size_t(sysconf(_SC_PAGESIZE));
  for (size_t at = 0; at < bytes.length; at += page) __atomic_fetch_add(static_cast<volatile uint8_t*>(bytes.values + at), 0, __ATOMIC_RELAXED);
}

napi_value MappedBytes(Arguments& in) {
  const std::lock_guard<std::mutex> held(guard);
  napi_value both, each;
  napi_create_array(in.env(), &both);
  for (const Place place : {kMemory, kFile}) {
    napi_create_double(in.env(), double(totals[place]), &each);
    napi_set_element(in.env(), both, place, each);
  }
  return both;
}

const Exports kExports = {{"mapMemory", Guarded<MapMemory>},
                          {"mapScratch", Guarded<MapScratch>},
                          {"mapCopy", Guarded<MapCopy>},
                          {"unmap", Guarded<Unmap>},
                          {"populate", Guarded<Populate>},
                          {"mappedBytes", Guarded<MappedBytes>},
                          {"mapFile", Guarded<MapFile>}, {"releaseFile", Guarded<ReleaseFile>}};

}  // namespace
}  // namespace graphkin
