// The thread pool. It is compiled once, for the baseline instruction set, and so is reached through plain function pointers.
#pragma once
#include <atomic>
#include <cstddef>

namespace graphkin {

void SetThreads(size_t count);

// Returns once every task has run. A task must not throw.
void RunTasks(size_t count, void (*task)(const void* context, size_t index), const void* context);

// Work that a helper begins while its caller does something else. It may call `RunTasks`, and must not throw.
struct Errand {
  void (*work)(Errand&);
  std::atomic<bool> is_done{false};
};

// A thread has one errand at a time, and must finish it: it then helps, or does all of it if no helper has begun.
void BeginErrand(Errand& errand);
void FinishErrand(Errand& errand);

// The same as `RunTasks`, for a closure that takes the index.
template <class Task>
void RunTasks(size_t count, const Task& task) {
  RunTasks(count, [](const void* own, size_t index) { (*static_cast<const Task*>(own))(index); }, &task);
}

}  // namespace graphkin
