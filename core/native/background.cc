#include "background.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace graphkin {
namespace {

constexpr size_t kMostThreads = 4;
// As in core/thread.ts.
[[maybe_unused]] constexpr int kNiceness = 10;
// One job's answer often brings the next, and waking a thread costs the event loop as much as a small job does.
constexpr std::chrono::microseconds kSpin(400);

// The jobs that were added between two calls of `AfterBackgroundJobs`. It ends with the last of them, and of all before.
struct Epoch {
  std::function<void()> at_end;
  std::shared_ptr<Epoch> next;

  ~Epoch() {
    if (at_end) at_end();
  }
};

struct Job {
  std::function<void()> work;
  std::shared_ptr<Epoch> epoch = nullptr;
  napi_ref held = nullptr;
  napi_deferred done = nullptr;
  std::string problem = "";
};

// Those of one JavaScript thread. They start when they are needed, and end before its memory is freed.
class Background {
 public:
  static Background& Of(napi_env env) {
    void* known;
    Check(napi_get_instance_data(env, &known));
    return known ? *static_cast<Background*>(known) : *new Background(env);
  }

  void Add(napi_env env, std::unique_ptr<Job> job) {
    job->epoch = epoch_;
    bool must_wake;
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      must_wake = spinning_ <= waiting_.size();
      if (idle_ <= waiting_.size() && threads_.size() < kMostThreads) threads_.emplace_back(&Background::Work, this);
      waiting_.push_back(std::move(job));
    }
    if (must_wake) wake_.notify_one();
    if (unanswered_++ == 0) napi_ref_threadsafe_function(env, answer_);
  }

  void EndEpoch(std::function<void()> at_end) {
    const std::shared_ptr<Epoch> ending = std::exchange(epoch_, std::make_shared<Epoch>());
    ending->at_end = std::move(at_end);
    ending->next = epoch_;
  }

 private:
  explicit Background(napi_env env) {
    napi_value name;
    Check(napi_create_string_latin1(env, "graphkin:background", NAPI_AUTO_LENGTH, &name));
    Check(napi_create_threadsafe_function(env, nullptr, nullptr, name, 0, 1, nullptr, nullptr, this, Answer, &answer_));
    Check(napi_unref_threadsafe_function(env, answer_));
    // Hooks run in the reverse order, so the threads have ended before Node closes `answer_`.
    Check(napi_add_env_cleanup_hook(env, [](void* own) { delete static_cast<Background*>(own); }, this));
    Check(napi_set_instance_data(env, this, nullptr, nullptr));
  }

  ~Background() {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      is_ending_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void Work() {
    while (std::unique_ptr<Job> job = Next()) {
      try {
        job->work();
      } catch (const std::exception& error) {
        job->problem = error.what();
      }
      if (napi_call_threadsafe_function(answer_, job.get(), napi_tsfn_nonblocking) == napi_ok) job.release();
    }
  }

  std::unique_ptr<Job> Next() {
    std::unique_lock<std::mutex> lock(mutex_);
    idle_++, spinning_++;
    for (const auto end = std::chrono::steady_clock::now() + kSpin; waiting_.empty() && std::chrono::steady_clock::now() < end; lock.lock()) {
      lock.unlock();
      std::this_thread::yield();
    }
    spinning_--;
    wake_.wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
    idle_--;
    if (is_ending_) return nullptr;
    std::unique_ptr<Job> job = std::move(waiting_.front());
    waiting_.pop_front();
    return job;
  }

  // With no `env`, the JavaScript thread has ended.
  static void Answer(napi_env env, napi_value, void* context, void* data) {
    const std::unique_ptr<Job> job(static_cast<Job*>(data));
    if (!env) return;
    Background& own = *static_cast<Background*>(context);
    if (--own.unanswered_ == 0) napi_unref_threadsafe_function(env, own.answer_);
    napi_delete_reference(env, job->held);
    napi_value value;
    if (job->problem.empty()) {
      if (napi_get_undefined(env, &value) == napi_ok) napi_resolve_deferred(env, job->done, value);
    } else if (napi_create_string_utf8(env, job->problem.c_str(), NAPI_AUTO_LENGTH, &value) == napi_ok && napi_create_type_error(env, nullptr, value, &value) == napi_ok) {
      napi_reject_deferred(env, job->done, value);
    }
  }

  napi_threadsafe_function answer_ = nullptr;
  // While there are any, the event loop stays alive.
  size_t unanswered_ = 0;
  std::shared_ptr<Epoch> epoch_ = std::make_shared<Epoch>();
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::unique_ptr<Job>> waiting_;
  size_t idle_ = 0, spinning_ = 0;
  bool is_ending_ = false;
};

}  // namespace

napi_value RunInBackground(napi_env env, napi_value held, std::function<void()> work) {
  std::unique_ptr<Job> job(new Job{std::move(work)});
  napi_value promise;
  Check(napi_create_promise(env, &job->done, &promise));
  Check(napi_create_reference(env, held, 1, &job->held));
  Background::Of(env).Add(env, std::move(job));
  return promise;
}

// It needs a thread of its own, since only root may raise a priority again.
std::function<void()> GivingWay(std::function<void()> work) {
  return [work = std::move(work)] {
    std::async(std::launch::async, [&] {
#ifdef __linux__
      setpriority(PRIO_PROCESS, 0, std::max(kNiceness, getpriority(PRIO_PROCESS, 0)));
#endif
      work();
    }).get();
  };
}

void AfterBackgroundJobs(napi_env env, std::function<void()> work) { Background::Of(env).EndEpoch(std::move(work)); }

}  // namespace graphkin
