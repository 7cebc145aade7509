// The arguments of a call from JavaScript, read in order. Every length and index is checked here, before a kernel runs.
#pragma once
#include <node_api.h>

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "require.h"

namespace graphkin {

template <class T>
struct Span {
  T* values = nullptr;
  size_t length = 0;
  bool given = false;

  // Sizes are below 2^31 and lengths below 2^53, so a product of up to three sizes is compared as a double.
  T* Exactly(size_t a, size_t b = 1, size_t c = 1) const {
    Require(!given || double(length) == double(a) * double(b) * double(c), "an array does not have the length that its shape calls for");
    return values;
  }

  size_t Rows(size_t width) const {
    Require(width > 0 && length % width == 0, "an array is not a whole number of rows");
    return length / width;
  }
};

// An argument that was taken from JavaScript earlier, so that any thread can read it. See tape.cc.
struct Recorded {
  enum Kind { kMissing, kNumber, kFlag, kArray, kList } kind = kMissing;
  double number = 0;
  napi_typedarray_type type = napi_uint8_array;
  void* data = nullptr;
  size_t length = 0;
  // A list has `length` elements. They and their own elements are the next `nested`.
  size_t nested = 0;
};

class Arguments {
 public:
  Arguments(const Recorded* recorded, size_t count) : env_(nullptr), recorded_(recorded), count_(count) {}

  Arguments(napi_env env, napi_callback_info info) : env_(env) {
    Require(napi_get_cb_info(env, info, &count_, values_, nullptr, nullptr) == napi_ok, "the arguments cannot be read");
  }

  napi_env env() const {
    Require(env_, "this function cannot be recorded");
    return env_;
  }

  napi_value Next() {
    Require(env_, "this function cannot be recorded");
    Require(list_ ? napi_get_element(env_, list_, next_, &last_) == napi_ok : next_ < kMost, "an argument cannot be read");
    if (!list_) last_ = values_[next_];
    next_++;
    return last_;
  }

  // What `Next` last gave.
  napi_value Last() const { return last_; }

  bool HasMore() const { return next_ < count_; }

  // The next argument is an array, whose elements are read like arguments.
  Arguments List() {
    if (env_) return Arguments(env_, Next());
    const Recorded& list = NextRecorded(Recorded::kList, "expected an array");
    return Arguments(&list + 1, list.length);
  }

  double Number() {
    if (!env_) return NextRecorded(Recorded::kNumber, "expected a number").number;
    double value;
    Require(napi_get_value_double(env_, Next(), &value) == napi_ok, "expected a number");
    return value;
  }

  size_t Size(double limit = 2147483648.0) {
    const double value = Number();
    Require(value >= 0 && value < limit && value == std::floor(value), "expected a whole number within range");
    return size_t(value);
  }

  bool Flag() {
    if (!env_) return NextRecorded(Recorded::kFlag, "expected true or false").number != 0;
    bool value;
    Require(napi_get_value_bool(env_, Next(), &value) == napi_ok, "expected true or false");
    return value;
  }

  Span<float> Floats(bool optional = false) { return Typed<float>(napi_float32_array, optional); }
  Span<int32_t> Indexes(bool optional = false) { return Typed<int32_t>(napi_int32_array, optional); }
  Span<double> Doubles(bool optional = false) { return Typed<double>(napi_float64_array, optional); }
  Span<uint32_t> Words() { return Typed<uint32_t>(napi_uint32_array, false); }
  Span<uint8_t> Bytes() { return Typed<uint8_t>(napi_uint8_array, false); }

  Span<float> Output() { return Apart(Floats()); }
  Span<int32_t> IndexOutput() { return Apart(Indexes()); }
  Span<double> DoubleOutput() { return Apart(Doubles()); }

  // Outputs come after the inputs. One that overlapped a checked index could turn it into a wild one.
  template <class T>
  Span<T> Apart(Span<T> out) const {
    const Extent mine = extents_.back();
    for (size_t at = 0; at + 1 < extents_.size(); at++) {
      Require(mine.begin == mine.end || extents_[at].begin == extents_[at].end || mine.end <= extents_[at].begin || extents_[at].end <= mine.begin, "an output overlaps another argument");
    }
    return out;
  }

  static const int32_t* Below(Span<int32_t> indexes, size_t limit) {
    // The sign bit is set by an index below 0 or above the last. That takes no vector instruction which the baseline lacks.
    const uint32_t last = uint32_t(limit > INT32_MAX ? INT32_MAX : limit - 1);
    uint32_t signs = 0;
    for (size_t at = 0; at < indexes.length; at++) signs |= uint32_t(indexes.values[at]) | (last - uint32_t(indexes.values[at]));
    Require(signs <= INT32_MAX, "an index is out of range");
    return indexes.values;
  }

 private:
  static constexpr size_t kMost = 24;
  struct Extent {
    uintptr_t begin, end;
  };

  Arguments(napi_env env, napi_value list) : env_(env), list_(list) {
    uint32_t length;
    Require(napi_get_array_length(env, list, &length) == napi_ok, "expected an array");
    count_ = length;
  }

  const Recorded& NextRecorded(Recorded::Kind kind, const char* problem) {
    Require(next_ < count_ && recorded_->kind == kind, problem);
    next_++;
    return *std::exchange(recorded_, recorded_ + 1 + recorded_->nested);
  }

  template <class T>
  Span<T> Noted(void* data, size_t length) {
    extents_.push_back({uintptr_t(data), uintptr_t(data) + length * sizeof(T)});
    return {static_cast<T*>(data), length, true};
  }

  template <class T>
  Span<T> Typed(napi_typedarray_type wanted, bool optional) {
    if (!env_) {
      if (optional && !HasMore()) return {};
      if (optional && recorded_->kind == Recorded::kMissing) return NextRecorded(Recorded::kMissing, ""), Span<T>{};
      const Recorded& array = NextRecorded(Recorded::kArray, "expected a typed array");
      Require(array.type == wanted, "expected another kind of typed array");
      return Noted<T>(array.data, array.length);
    }
    const napi_value value = Next();
    napi_valuetype kind;
    if (optional && napi_typeof(env_, value, &kind) == napi_ok && kind == napi_undefined) return {};
    napi_typedarray_type type;
    size_t length;
    void* data;
    Require(napi_get_typedarray_info(env_, value, &type, &length, &data, nullptr, nullptr) == napi_ok && type == wanted,
            wanted == napi_float32_array ? "expected a Float32Array" : wanted == napi_int32_array ? "expected an Int32Array" : "expected another kind of typed array");
    return Noted<T>(data, length);
  }

  napi_env env_;
  const Recorded* recorded_ = nullptr;
  napi_value values_[kMost], list_ = nullptr, last_ = nullptr;
  size_t count_ = kMost, next_ = 0;
  std::vector<Extent> extents_;
};

}  // namespace graphkin
