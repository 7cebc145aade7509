// The thread pool. It is compiled once, for the baseline instruction set, and so is reached through plain function pointers.
#pragma once
#include <cstddef>

namespace graphkin {

void SetThreads(size_t count);

// Returns once every task has run. A task must not throw.
void RunTasks(size_t count, void (*task)(const void* context, size_t index), const void* context);

// The same for a closure that takes the index.
template <class Task>
void RunTasks(size_t count, const Task& task) {
  RunTasks(count, [](const void* own, size_t index) { (*static_cast<const Task*>(own))(index); }, &task);
}

}  // namespace graphkin
