// The thread pool. It is compiled once, for the baseline instruction set, and so is reached through plain function pointers.
#pragma once
#include <cstddef>

namespace graphkin {

void SetThreads(size_t count);

// Returns once every task has run. A task must not throw.
void RunTasks(size_t count, void (*task)(const void* context, size_t index), const void* context);

}  // namespace graphkin
