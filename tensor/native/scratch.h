// Memory for the span of a block, on a cache line. A thread keeps it for its next call, since the C heap would give it back
// to the system, and a fresh page costs more than a kernel's work on it. Like Node itself, it ends the process where there is none.

struct Held {
  void* start = nullptr;
  size_t bytes = 0;

  void Resize(size_t wanted) {
    free(start);
    start = nullptr, bytes = wanted;
    if (wanted > 0 && posix_memalign(&start, 64, wanted) != 0) abort();
  }
  ~Held() { free(start); }
};

// One for each `Scratch` that a thread has at once. They end in the reverse of the order in which they began.
constexpr size_t kMostHeld = 16, kLargestHeld = 4 << 20;
thread_local Held held[kMostHeld];
thread_local size_t held_count = 0;

template <class T = float>
struct Scratch {
  T* values;

  explicit Scratch(size_t count, bool is_cleared = false) {
    if (held_count == kMostHeld) abort();
    Held& own = held[held_count++];
    const size_t bytes = count * sizeof(T);
    if (own.bytes <= bytes) own.Resize(bytes + bytes / 8 + 64);
    values = static_cast<T*>(is_cleared ? __builtin_memset(own.start, 0, bytes) : own.start);
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (held[--held_count].bytes > kLargestHeld) held[held_count].Resize(0);
  }
};
