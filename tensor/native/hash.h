// The 64-bit key of a cell's text, as training/sparse/key-kernels.ts defines it.
#pragma once
#include <cstdint>

namespace graphkin {

struct Hash {
  uint32_t low, high = 0x13198a2e;

  explicit Hash(uint32_t length) : low(length ^ 0x243f6a88) {}

  void Add(uint32_t word) {
    low = (low ^ word) * 0x21f0aaad;
    low ^= low >> 15;
    high = (high + low) * 0x735a2d97;
    high ^= high >> 16;
    low += high;
  }
};

}  // namespace graphkin
