// Tasks are claimed one at a time, and the caller works too. So a helper that the system has not scheduled, because
// a sampler has its core, delays nobody.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "pool.h"

namespace graphkin {
namespace {

// A helper waits this long for the next kernel before it sleeps. It covers the sampling between two steps, since a
// thread that has slept is slow to wake, and finds its core's caches cold.
constexpr std::chrono::microseconds kSpin(1500);

struct Pool {
  std::mutex busy, sleep;
  std::condition_variable wake;
  std::atomic<size_t> threads{1};
  size_t started = 0;
  // Tasks not yet claimed, and tasks not yet finished. The job is read only by whoever holds an unfinished task.
  std::atomic<size_t> unclaimed{0}, unfinished{0};
  std::atomic<size_t> sleepers{0};
  size_t count = 0;
  void (*task)(const void*, size_t) = nullptr;
  const void* context = nullptr;

  void Work() {
    for (size_t left = unclaimed.load(); left > 0;) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      task(context, count - left);
      unfinished.fetch_sub(1);
      left = unclaimed.load();
    }
  }

  void Help(size_t number) {
    const auto ready = [&] { return number < threads.load() && unclaimed.load() > 0; };
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpin;
      while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      if (!ready()) {
        std::unique_lock<std::mutex> lock(sleep);
        sleepers++;
        wake.wait(lock, ready);
        sleepers--;
      }
      Work();
    }
  }

  void Start() {
    try {
      for (; started + 1 < threads.load(); started++) std::thread(&Pool::Help, this, started + 1).detach();
    } catch (const std::system_error&) {
      threads = started + 1;
    }
  }
};

// Never destroyed: its threads run until the process ends.
Pool& pool = *new Pool;

}  // namespace

void SetThreads(size_t count) { pool.threads = std::max<size_t>(1, count); }

void RunTasks(size_t count, void (*task)(const void*, size_t), const void* context) {
  std::unique_lock<std::mutex> mine(pool.busy, std::defer_lock);
  // Another JavaScript thread may have the pool.
  if (count < 2 || pool.threads.load() < 2 || !mine.try_lock()) {
    for (size_t index = 0; index < count; index++) task(context, index);
    return;
  }
  pool.Start();
  pool.count = count;
  pool.task = task;
  pool.context = context;
  pool.unfinished = count;
  pool.unclaimed = count;
  if (pool.sleepers.load() > 0) {
    { std::lock_guard<std::mutex> lock(pool.sleep); }
    pool.wake.notify_all();
  }
  pool.Work();
  while (pool.unfinished.load() > 0) std::this_thread::yield();
}

}  // namespace graphkin
