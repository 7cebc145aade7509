// Draws from a table of arbitrary bytes. The first four choose the draw, and how the rest is laid out: as a run's file, as a
// log, or as the parts of a file whose index is sound, which lets the fuzzer reach deep into a tree.
#include "../../core/native/pool.cc"
#include "../../graph-store/native/draw.cc"
#include "../../graph-store/native/race.cc"

using namespace graphkin;

namespace {

void AddWord(std::vector<uint8_t>& bytes, uint32_t word) {
  for (int shift = 0; shift < 32; shift += 8) bytes.push_back(uint8_t(word >> shift));
}

// Each part comes after its length. The first is the head of node 0, and the others are its parts in order.
std::vector<uint8_t> SoundFile(Bytes input, uint32_t& count) {
  std::vector<Bytes> parts;
  for (size_t at = 0; at < input.size; at += 1 + parts.back().size) parts.push_back({input.data + at + 1, std::min<size_t>(input.data[at], input.size - at - 1)});
  std::vector<uint8_t> file, index;
  count = uint32_t(parts.size());
  for (uint32_t at = 1; at <= count; at++) {
    AddWord(index, uint32_t(file.size())), AddWord(index, 0);
    if (at < count) file.insert(file.end(), {10, 0, 0, 0, 0, 0, uint8_t(at - 1)});
    else file.insert(file.end(), {2, 0, 1});
    file.insert(file.end(), parts[at % count].data, parts[at % count].data + parts[at % count].size);
  }
  AddWord(index, uint32_t(file.size())), AddWord(index, 0), AddWord(index, 0);
  for (uint32_t slot = 0; slot < (count + 1) / 2; slot++) AddWord(index, count);
  file.insert(file.end(), index.begin(), index.end());
  return {file.begin(), file.end()};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 40) return 0;
  const uint8_t layout = data[0] % 4, flags = data[1];
  const Bytes rest{data + 4, size - 4};
  try {
    uint32_t count = data[3], slots[8];
    const std::vector<uint8_t> file = layout >= 2 ? SoundFile(rest, count) : std::vector<uint8_t>(rest.data, rest.data + rest.size);
    std::vector<RunFiles> runs;
    std::vector<Tail> tails;
    std::memcpy(slots, rest.data, sizeof slots);
    if (layout == 0) tails.push_back({{file.data(), file.size()}, slots, 8});
    else runs.assign(data[0] & 4 ? 2 : 1, {RunFile({file.data(), file.size()}, 0, 2, count)});
    const Draw draw{{tails, &runs}, bool(flags & 1), bool(flags & 2), flags & 4 ? 3 : -kInfinity, Order(data[2] % uint8_t(Order::kCount)), data[3], (flags >> 4) * 7};
    const int32_t nodes[] = {0, 1, 2, 3};
    const double before[] = {9, 200, 0, kInfinity};
    const EdgeLists lists = DrawInParallel(draw, nodes, flags & 8 ? before : nullptr, 4);
    if (lists.offsets.size() != 5 || size_t(lists.offsets[4]) != lists.values.size()) __builtin_trap();
    for (int32_t neighbor : lists.values) if (neighbor < 0) __builtin_trap();
  } catch (const Damaged&) {
  }
  return 0;
}
