// The keys and numbers of delimited lines that need no parser: printable ASCII, quotes that only wrap a cell, numbers as a
// program writes them, and a label of 0 or 1.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "hash.h"

namespace graphkin {

// A column's role is its place among a row's keys; or one of these; or `kFirstNumber` less its place among the numbers.
constexpr int32_t kUnread = -1, kLabel = -2, kFirstNumber = -3;
// A key that is also a number adds this to its role, times 1 more than its place among the numbers.
constexpr int32_t kAlsoNumber = 1 << 16;
// How far past the text it may read.
constexpr size_t kSlack = 16;

struct LineReader {
  uint8_t separator;
  const int32_t* roles;
  size_t columns;
  // Numbers such as 1.234, whose point may set off thousands; and numbers that show the point to be the decimal mark.
  int32_t doubts = 0, proofs = 0;

  // Returns the start of the next line, or null if this one is not whole and plain. An empty number is NaN.
  const uint8_t* Read(const uint8_t* at, const uint8_t* end, int32_t* keys, double* numbers, float* label) {
    for (size_t column = 0; column < columns; column++) {
      // Among tabs, only the whole file shows whether a quote wraps a cell.
      const bool is_quoted = at < end && *at == '"' && separator >= ' ', is_last = column + 1 == columns;
      const uint8_t *cell = at + is_quoted, stop = is_quoted ? '"' : separator;
      at = NextMark(cell, end, stop);
      const bool has_point = *at == '.';
      while (at < end && *at == '.') at = NextMark(at + 1, end, stop);
      size_t length = at - cell;
      if (is_quoted && *at++ != '"') return nullptr;
      if (is_last && *at == '\r') at++;
      if (at >= end || *at++ != (is_last ? '\n' : separator)) return nullptr;
      while (length > 0 && *cell == ' ') cell++, length--;
      while (length > 0 && cell[length - 1] == ' ') length--;
      const int32_t role = roles[column];
      if (role >= 0) {
        // 1.0 is another spelling of 1, and an apostrophe may guard a formula.
        if ((has_point && cell[length - 1] == '0') || *cell == '\'') return nullptr;
        const Hash hash = HashOf(cell, length);
        const int32_t place = role % kAlsoNumber;
        keys[2 * place] = hash.low, keys[2 * place + 1] = hash.high;
        if (role >= kAlsoNumber && !ReadNumber(cell, cell + length, numbers[role / kAlsoNumber - 1])) return nullptr;
      } else if (role == kLabel) {
        if (length != 1 || (*cell | 1) != '1') return nullptr;
        *label = *cell & 1;
      } else if (role != kUnread && !ReadNumber(cell, cell + length, numbers[kFirstNumber - role])) {
        return nullptr;
      }
    }
    return at;
  }

 private:
  // The first byte from `at` that is `stop`, a quote, a point, or not printable; or `end`.
  static const uint8_t* NextMark(const uint8_t* at, const uint8_t* end, uint8_t stop) {
    constexpr uint64_t kOnes = 0x0101010101010101, kHighs = 0x8080808080808080;
    for (; at < end; at += 8) {
      uint64_t word;
      std::memcpy(&word, at, 8);
      const auto equal = [word](uint8_t byte) { return ((word ^ (kOnes * byte)) - kOnes) & ~(word ^ (kOnes * byte)); };
      const uint64_t marks = (word | (word - kOnes * 0x20) | equal(stop) | equal('"') | equal('.')) & kHighs;
      if (marks != 0) return std::min(end, at + __builtin_ctzll(marks) / 8);
    }
    return end;
  }

  static Hash HashOf(const uint8_t* cell, size_t length) {
    Hash hash{uint32_t(length)};
    for (size_t at = 0; at < std::max<size_t>(length, 12); at += 4) {
      uint32_t word;
      std::memcpy(&word, cell + at, 4);
      hash.Add(word & uint32_t((uint64_t(1) << 8 * std::min<size_t>(4, length - std::min(at, length))) - 1));
    }
    return hash;
  }

  bool ReadNumber(const uint8_t* cell, const uint8_t* end, double& number) {
    static constexpr double kTens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    if (cell == end) return number = std::nan(""), true;
    const uint8_t *const first = cell + (*cell == '-'), *at = first;
    uint64_t digits = 0;
    const auto take_digits = [&] {
      const uint8_t* from = at;
      for (; at < end && *at >= '0' && *at <= '9'; at++) digits = 10 * digits + (*at - '0');
      return size_t(at - from);
    };
    const size_t whole = take_digits();
    const bool has_point = at < end && *at == '.';
    const size_t fraction = has_point ? (at++, take_digits()) : 0;
    if (whole == 0 || (has_point && fraction == 0)) return false;
    if (has_point) (at == end && fraction == 3 && whole <= 3 && *first != '0' ? doubts : proofs)++;
    // Both operands are exact, so the quotient is rounded once.
    if (at == end && whole + fraction <= 15) return number = (cell < first ? -1 : 1) * (double(digits) / kTens[fraction]), true;
    char text[64] = {}, *rest;
    if (size_t(end - cell) >= sizeof text || (at < end && (*at | 0x20) != 'e')) return false;
    std::memcpy(text, cell, end - cell);
    number = std::strtod(text, &rest);
    return *rest == 0 && std::isfinite(number);
  }
};

}  // namespace graphkin
