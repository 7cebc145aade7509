// Read-only file mappings, which Node lacks. storage/lsm/file-bytes.ts declares them.
#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "../../core/native/exports.h"

namespace graphkin {
namespace {

// Where each mapping starts, so that no other memory can be passed off as one. Never destroyed: finalizers run late.
std::mutex& guard = *new std::mutex;
std::unordered_set<void*>& mappings = *new std::unordered_set<void*>;

napi_value Fail(napi_env env, const char* problem) {
  napi_throw_error(env, nullptr, problem);
  return nullptr;
}

void Unmap(napi_env, void* start, void* length) {
  const std::lock_guard<std::mutex> held(guard);
  mappings.erase(start);
  munmap(start, reinterpret_cast<size_t>(length));
}

napi_value MapFile(napi_env env, napi_callback_info info) {
  napi_value given[2], buffer;
  size_t count = 2;
  int32_t descriptor;
  uint32_t length;
  if (napi_get_cb_info(env, info, &count, given, nullptr, nullptr) != napi_ok || napi_get_value_int32(env, given[0], &descriptor) != napi_ok ||
      napi_get_value_uint32(env, given[1], &length) != napi_ok)
    return Fail(env, "expected a descriptor and a length");
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) return Fail(env, std::strerror(errno));
  {
    const std::lock_guard<std::mutex> held(guard);
    mappings.insert(start);
  }
  if (napi_create_external_arraybuffer(env, start, length, Unmap, reinterpret_cast<void*>(size_t(length)), &buffer) != napi_ok)
    return Fail(env, "the mapping cannot be given to JavaScript");
  return buffer;
}

// Zeros take the file's place, so that its disk space comes back now, and a view that is left over reads nothing unmapped.
napi_value ReleaseFile(napi_env env, napi_callback_info info) {
  napi_value buffer;
  size_t count = 1, length;
  void* start;
  if (napi_get_cb_info(env, info, &count, &buffer, nullptr, nullptr) != napi_ok || napi_get_arraybuffer_info(env, buffer, &start, &length) != napi_ok)
    return Fail(env, "expected a mapping");
  const std::lock_guard<std::mutex> held(guard);
  if (mappings.count(start) == 0) return Fail(env, "expected a mapping");
  if (mmap(start, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) return Fail(env, std::strerror(errno));
  return nullptr;
}

const Exports kExports = {{"mapFile", MapFile}, {"releaseFile", ReleaseFile}};

}  // namespace
}  // namespace graphkin
