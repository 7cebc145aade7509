#include "table-argument.h"

#include <memory>

namespace graphkin {
namespace {

// A table's runs, which hold on to their mappings.
struct Runs {
  napi_env env;
  std::vector<RunFiles> runs;
  std::vector<napi_ref> mappings;

  ~Runs() {
    for (napi_ref mapping : mappings) napi_delete_reference(env, mapping);
  }
};

constexpr napi_type_tag kRunsTag = {0x677261706b696e21, 0x6c736d2d72756e73};

napi_value OpenRuns(Arguments& in) {
  const napi_env env = in.env();
  std::unique_ptr<Runs> opened(new Runs{env, {}, {}});
  for (Arguments runs = in.List(); runs.HasMore();) {
    opened->runs.emplace_back();
    for (Arguments files = runs.List(); files.HasMore();) {
      const auto bytes = files.Bytes();
      napi_ref mapping;
      Require(napi_create_reference(env, files.Last(), 1, &mapping) == napi_ok, "a file cannot be held");
      opened->mappings.push_back(mapping);
      const uint32_t first = files.Size(0x1p32), last = files.Size(0x1p32), count = files.Size(0x1p32);
      opened->runs.back().emplace_back(Bytes{bytes.values, bytes.length}, first, last, count);
    }
  }
  napi_value handle;
  const auto finalize = [](napi_env, void* runs, void*) { delete static_cast<Runs*>(runs); };
  Require(napi_create_object(env, &handle) == napi_ok && napi_type_tag_object(env, handle, &kRunsTag) == napi_ok &&
              napi_wrap(env, handle, opened.get(), finalize, nullptr, nullptr) == napi_ok,
          "the runs cannot be given to JavaScript");
  opened.release();
  return handle;
}

const Exports kExports = {{"openRuns", Guarded<UnlessDamaged<OpenRuns>>}};

}  // namespace

Table TableArgument(Arguments& in) {
  Arguments parts = in.List();
  bool is_runs = false;
  void* runs = nullptr;
  Require(napi_check_object_type_tag(in.env(), parts.Next(), &kRunsTag, &is_runs) == napi_ok && is_runs && napi_unwrap(in.env(), parts.Last(), &runs) == napi_ok,
          "expected the runs of a table");
  Table table{{}, &static_cast<Runs*>(runs)->runs};
  while (parts.HasMore()) {
    const auto log = parts.Bytes();
    // A log is mapped with room to grow, and what lies past its file's end cannot be read.
    const size_t end = parts.Size(double(log.length) + 1);
    const auto slots = parts.Words();
    Require(slots.length >= 2 && (slots.length & (slots.length - 1)) == 0, "expected a power of two of slots");
    table.tails.push_back({{log.values, end}, slots.values, slots.length});
  }
  return table;
}

}  // namespace graphkin
