// Typed arrays for a function to return. They share one buffer, since making a buffer costs far more than a view does.
#pragma once
#include <cstring>

#include "arguments.h"

namespace graphkin {

class Results {
 public:
  // The values are copied by `Finish`, and must last until then.
  void Add(const std::vector<int32_t>& values) { arrays_.push_back({values.data(), values.size(), napi_int32_array, 4}); }
  void Add(const std::vector<double>& values) { arrays_.push_back({values.data(), values.size(), napi_float64_array, 8}); }

  // A list of them, in the order in which they were added.
  napi_value Finish(napi_env env) const {
    size_t size = 0;
    for (const Array& array : arrays_) size += array.Room();
    napi_value buffer, list, view;
    void* data;
    Require(napi_create_arraybuffer(env, size, &data, &buffer) == napi_ok && napi_create_array_with_length(env, arrays_.size(), &list) == napi_ok, kProblem);
    for (size_t at = 0, offset = 0; at < arrays_.size(); offset += arrays_[at++].Room()) {
      const Array& array = arrays_[at];
      if (array.length > 0) std::memcpy(static_cast<char*>(data) + offset, array.values, array.length * array.width);
      // The empty ones are all alike.
      if (array.length > 0 || at == 0 || arrays_[at - 1].length > 0 || arrays_[at - 1].type != array.type)
        Require(napi_create_typedarray(env, array.type, array.length, buffer, offset, &view) == napi_ok, kProblem);
      napi_set_element(env, list, at, view);
    }
    return list;
  }

 private:
  static constexpr const char* kProblem = "there is no room for the results";

  struct Array {
    const void* values;
    size_t length;
    napi_typedarray_type type;
    size_t width;

    size_t Room() const { return (length * width + 7) & ~size_t(7); }
  };

  std::vector<Array> arrays_;
};

}  // namespace graphkin
