// One node's numbers and vectors, from its stored record (graph-store/attribute-codec.ts) to its dense columns. It gives the
// bits of number-encoder.ts and extractors/vector.ts, and leaves to them whatever is out of the ordinary.
#pragma once
#include <cmath>

#include "../../storage/native/table.h"

namespace graphkin {

// How one attribute is encoded. A vector has a `centre` of `size` numbers, and a number has a curve through `size` points.
struct PlainColumn {
  size_t attribute, start, size;
  bool marks_missing;
  const float* centre;
  double scale;
  const double *inputs, *outputs;

  size_t Width() const { return centre ? size : 1; }

  double Curve(double value) const {
    if (size == 0) return 0;
    if (value <= inputs[0]) return outputs[0];
    if (value >= inputs[size - 1]) return outputs[size - 1];
    size_t low = 0, high = size - 1;
    while (high - low > 1) (inputs[(low + high) / 2] <= value ? low : high) = (low + high) / 2;
    const double half = std::isfinite(inputs[high] - inputs[low]) ? 1 : 0.5;
    return outputs[low] + (outputs[high] - outputs[low]) * ((half * value - half * inputs[low]) / (half * inputs[high] - half * inputs[low]));
  }

  void Scale(const uint8_t* vector, float* out) const {
    constexpr float kLimit = 10;
    for (size_t at = 0; at < size; at++) {
      const float scaled = float((double(Read<float>(vector + 4 * at)) - centre[at]) * scale);
      out[at] = scaled > kLimit ? kLimit : scaled < -kLimit ? -kLimit : scaled;
    }
  }
};

// The part of MessagePack that lists, numbers and vectors take.
class Unpacker {
 public:
  enum Kind { kOther, kNil, kNumber, kBinary, kList };

  // A list's length is its `number`.
  struct Value {
    Kind kind;
    double number = 0;
    Bytes bytes = {};
  };

  explicit Unpacker(Bytes bytes) : rest_(bytes) {}

  Value Next() {
    const uint8_t tag = *Take(1).data;
    if (tag < 0x80 || tag >= 0xe0) return {kNumber, double(int8_t(tag))};
    if (tag >> 4 == 9) return {kList, double(tag & 15)};
    if (tag == 0xdc) return {kList, double(Whole(2))};
    if (tag == 0xc0) return {kNil};
    if (tag >= 0xc4 && tag <= 0xc6) return {kBinary, 0, Take(Whole(1 << (tag - 0xc4)))};
    if (tag >= 0xcc && tag <= 0xce) return {kNumber, double(Whole(1 << (tag - 0xcc)))};
    if (tag >= 0xd0 && tag <= 0xd2) {
      const int bits = 8 << (tag - 0xd0);
      return {kNumber, double(int64_t(Whole(bits / 8) << (64 - bits)) >> (64 - bits))};
    }
    if (tag != 0xcb) return {kOther};
    const uint64_t bits = Whole(8);
    return {kNumber, Read<double>(reinterpret_cast<const uint8_t*>(&bits))};
  }

 private:
  Bytes Take(size_t size) {
    Intact(size <= rest_.size);
    rest_ = {rest_.data + size, rest_.size - size};
    return {rest_.data - size, size};
  }

  // Big-endian.
  uint64_t Whole(size_t size) {
    uint64_t whole = 0;
    const uint8_t* bytes = Take(size).data;
    for (size_t at = 0; at < size; at++) whole = whole << 8 | bytes[at];
    return whole;
  }

  Bytes rest_;
};

// `columns` are in the order of their attributes, and `out` starts as zeros. Returns whether it has written the whole row.
inline bool EncodePlain(const std::vector<PlainColumn>& columns, Bytes record, float* out) {
  Unpacker in(record);
  const Unpacker::Value outer = in.Next(), list = in.Next();
  if (outer.kind != Unpacker::kList || list.kind != Unpacker::kList) return false;
  Unpacker::Value value{};
  size_t read = 0;
  for (const PlainColumn& column : columns) {
    if (column.attribute >= list.number) return false;
    for (; read <= column.attribute; read++) {
      value = in.Next();
      if (value.kind == Unpacker::kOther || value.kind == Unpacker::kList) return false;
    }
    if (value.kind == Unpacker::kNil) {
      if (column.marks_missing) out[column.start + column.Width()] = 1;
    } else if (column.centre) {
      if (value.kind != Unpacker::kBinary || value.bytes.size != 4 * column.size) return false;
      column.Scale(value.bytes.data, out + column.start);
    } else {
      if (value.kind != Unpacker::kNumber || !std::isfinite(value.number)) return false;
      out[column.start] = float(column.Curve(value.number));
    }
  }
  return true;
}

}  // namespace graphkin
