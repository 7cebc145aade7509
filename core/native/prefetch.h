#pragma once
#include <cstddef>

namespace graphkin {

// Asks for `count` 32-bit words. GCC drops a call that does nothing but prefetch, unless it is inlined.
inline __attribute__((always_inline)) void Prefetch(const void* start, size_t count) {
  for (size_t at = 0; at < 4 * count; at += 64) __builtin_prefetch(static_cast<const char*>(start) + at);
}

}  // namespace graphkin
