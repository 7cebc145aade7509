// Numbers slots in the order in which they are met, in time that follows those slots rather than the catalogue.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include "../../../core/native/require.h"

namespace graphkin {

// A thread has one at a time: they share a table, which each leaves as zeros.
class Places {
 public:
  Places() : kept_(Kept()) {}
  ~Places() {
    for (size_t at = 0; at < size_; at++) table_[slots_[at]] = 0;
  }

  // Makes room for `Add` of each.
  void Cover(const int32_t* slots, size_t count) {
    uint32_t top = 0;
    for (size_t at = 0; at < count; at++) top = std::max(top, uint32_t(slots[at]));
    Require(top <= INT32_MAX, "a slot is out of range");
    room_ += count;
    if (top >= kept_.table.size()) kept_.table.resize(size_t(top) + 1);
    if (room_ >= kept_.slots.size()) kept_.slots.resize(room_ + 1);
    table_ = kept_.table.data();
    for (size_t at = 0; at < count; at++) __builtin_prefetch(table_ + slots[at]);
    slots_ = kept_.slots.data();
    end_ = kept_.table.size();
  }

  // Its place. With no branch, since about half are new.
  size_t Add(int32_t slot) {
    const uint32_t known = table_[slot], isNew = known == 0;
    slots_[size_] = slot;
    size_ += isNew;
    return (table_[slot] = known | (uint32_t(size_) & -isNew)) - 1;
  }

  bool Has(int32_t slot) const { return uint32_t(slot) < end_ && table_[slot] != 0; }
  size_t Of(int32_t slot) const { return table_[slot] - 1; }
  size_t room() const { return room_; }
  size_t size() const { return size_; }
  const int32_t* slots() const { return slots_; }

 private:
  struct Memory {
    std::vector<uint32_t> table;
    std::vector<int32_t> slots;
  };

  static Memory& Kept() {
    static thread_local Memory memory;
    return memory;
  }

  Memory& kept_;
  uint32_t* table_ = nullptr;
  int32_t* slots_ = nullptr;
  size_t size_ = 0, room_ = 0, end_ = 0;
};

}  // namespace graphkin
