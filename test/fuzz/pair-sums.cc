// Sums rows of a pair table of arbitrary words. The first three bytes choose the numbers of rows, entries and wanted slots.
// The functions are called as JavaScript calls them, through a stand-in for the part of Node-API that they use.
#include <cstring>

#include "../../tasks/recall/native/pair-sums.cc"

// A typed array, a list or a number.
struct napi_value__ {
  napi_typedarray_type type = napi_uint8_array;
  std::vector<uint32_t> words;
  std::vector<napi_value> list;
};

struct napi_callback_info__ {
  std::vector<napi_value> arguments;
};

struct napi_env__ {
  napi_value__ result;
  bool has_thrown = false;
};

graphkin::Exports::Exports(std::initializer_list<Export>) {}

napi_status napi_get_cb_info(napi_env, napi_callback_info info, size_t* count, napi_value* values, napi_value*, void**) {
  *count = std::copy(info->arguments.begin(), info->arguments.end(), values) - values;
  return napi_ok;
}

napi_status napi_get_array_length(napi_env, napi_value list, uint32_t* length) { return *length = list->list.size(), napi_ok; }
napi_status napi_get_element(napi_env, napi_value list, uint32_t at, napi_value* value) { return *value = list->list.at(at), napi_ok; }
napi_status napi_typeof(napi_env, napi_value, napi_valuetype* kind) { return *kind = napi_object, napi_ok; }
napi_status napi_create_uint32(napi_env env, uint32_t number, napi_value* value) { return env->result.words = {number}, *value = &env->result, napi_ok; }
napi_status napi_throw_type_error(napi_env env, const char*, const char*) { return env->has_thrown = true, napi_ok; }

napi_status napi_get_typedarray_info(napi_env, napi_value array, napi_typedarray_type* type, size_t* length, void** data, napi_value*, size_t*) {
  *type = array->type, *length = array->words.size(), *data = array->words.data();
  return napi_ok;
}

using namespace graphkin;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 3) return 0;
  const size_t rows = data[0] % 8, entries = data[1] % 32, wanted_count = data[2] % 16;
  size_t next = 3;
  // Each array has an allocation of its own, so that a read past its end is caught.
  const auto take = [&](napi_typedarray_type type, size_t length, size_t width) {
    napi_value__ array{type, std::vector<uint32_t>(length), {}};
    for (uint32_t& word : array.words) {
      if (next + width <= size) std::memcpy(&word, data + next, width);
      next += width;
      // Slots and spans may be negative, but not huge: memory follows the largest slot.
      if (width == 2) word = uint32_t(int16_t(word));
    }
    return array;
  };
  auto spans = take(napi_int32_array, 2 * rows, 2), slots = take(napi_int32_array, entries, 2), wanted = take(napi_int32_array, wanted_count, 2);
  auto values = take(napi_float32_array, entries, 4), factors = take(napi_float32_array, kTerms * rows, 4), second = take(napi_float32_array, entries, 4);
  napi_value__ part{napi_uint8_array, {}, {&slots, &values, &second, &spans, &factors}}, parts{napi_uint8_array, {}, {&part}};

  // As sumPairs in pair-sums.ts sizes them.
  int64_t room = 0;
  for (size_t row = 0; row < rows; row++) room += int32_t(spans.words[2 * row + 1]) - int32_t(spans.words[2 * row]);
  const std::vector<uint32_t> zeros(std::clamp<int64_t>(room, 0, rows * entries));
  napi_value__ found{napi_int32_array, zeros, {}}, totals{napi_float32_array, zeros, {}};
  napi_value__ terms{napi_float32_array, std::vector<uint32_t>(kTerms * wanted_count), {}};

  napi_env__ env;
  napi_callback_info__ sum{{&parts, &found, &totals}}, sum_terms{{&parts, &wanted, &terms}};
  if (const napi_value count = CallGuarded<SumPairs>(&env, &sum)) {
    // Each slot comes once, which also shows that the last call left the shared table as zeros.
    found.words.resize(count->words[0]);
    std::sort(found.words.begin(), found.words.end());
    if (count->words[0] > zeros.size() || std::adjacent_find(found.words.begin(), found.words.end()) != found.words.end()) __builtin_trap();
  } else if (!env.has_thrown) {
    __builtin_trap();
  }
  CallGuarded<SumPairTerms>(&env, &sum_terms);
  return 0;
}
