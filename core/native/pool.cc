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

// During an errand, its caller's own tasks get no help. With more threads than this, they would take longer than the errand.
constexpr size_t kMostForErrands = 4;
thread_local bool has_posted = false;

struct Pool {
  std::mutex busy, sleep;
  std::condition_variable wake;
  std::atomic<size_t> threads{1};
  size_t started = 0;
  // Tasks not yet claimed, and tasks not yet finished. The job is read only by whoever holds an unfinished task.
  std::atomic<size_t> unclaimed{0}, unfinished{0};
  std::atomic<size_t> sleepers{0};
  std::atomic<Errand*> posted{nullptr};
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
    const auto ready = [&] { return number < threads.load() && (unclaimed.load() > 0 || posted.load()); };
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpin;
      while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      if (!ready()) {
        std::unique_lock<std::mutex> lock(sleep);
        sleepers++;
        wake.wait(lock, ready);
        sleepers--;
      }
      if (Errand* errand = posted.load() ? posted.exchange(nullptr) : nullptr) errand->work(*errand), errand->is_done = true;
      Work();
    }
  }

  void Wake() {
    if (sleepers.load() == 0) return;
    { std::lock_guard<std::mutex> lock(sleep); }
    wake.notify_all();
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

void BeginErrand(Errand& errand) {
  std::unique_lock<std::mutex> mine(pool.busy, std::try_to_lock);
  if (!mine || pool.threads.load() < 2 || pool.threads.load() > kMostForErrands) return;
  pool.Start();
  mine.unlock();
  Errand* none = nullptr;
  has_posted = pool.posted.compare_exchange_strong(none, &errand);
  pool.Wake();
}

void FinishErrand(Errand& errand) {
  Errand* own = &errand;
  const bool is_taken = has_posted && !pool.posted.compare_exchange_strong(own, nullptr);
  has_posted = false;
  if (!is_taken) return errand.work(errand);
  for (; !errand.is_done.load(); std::this_thread::yield()) pool.Work();
}

void RunTasks(size_t count, void (*task)(const void*, size_t), const void* context) {
  std::unique_lock<std::mutex> mine(pool.busy, std::defer_lock);
  // Another JavaScript thread may have the pool.
  if (count < 2 || has_posted || pool.threads.load() < 2 || !mine.try_lock()) {
    for (size_t index = 0; index < count; index++) task(context, index);
    return;
  }
  pool.Start();
  pool.count = count;
  pool.task = task;
  pool.context = context;
  pool.unfinished = count;
  pool.unclaimed = count;
  pool.Wake();
  pool.Work();
  while (pool.unfinished.load() > 0) std::this_thread::yield();
}

}  // namespace graphkin
