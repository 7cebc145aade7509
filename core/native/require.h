#pragma once
#include <stdexcept>

namespace graphkin {

inline void Require(bool holds, const char* problem) {
  if (__builtin_expect(!holds, 0)) throw std::invalid_argument(problem);
}

}  // namespace graphkin
