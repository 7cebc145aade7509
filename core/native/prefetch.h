#pragma once
#include <cstddef>
#include <cstdint>

namespace graphkin {

// Asks for `count` 32-bit words. GCC drops a call that does nothing but prefetch, unless it is inlined.
inline __attribute__((always_inline)) void Prefetch(const void* start, size_t count) {
  // From the start of the first cache line, or words that begin within one would lack their last.
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t line = first & ~uintptr_t(63); line < first + 4 * count; line += 64) __builtin_prefetch(reinterpret_cast<const void*>(line));
}

}  // namespace graphkin
