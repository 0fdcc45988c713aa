#include "support/team.hpp"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "support/cpus.hpp"
#include "support/process_wide.hpp"

namespace ferry::detail {
namespace {

constexpr int most_threads = 256;

/// Long enough to bridge the phases of one call, where waking a thread would cost more.
constexpr std::chrono::microseconds spin_time{500};

thread_local bool is_worker = false;

template <class Ready>
bool spin_until(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

/// The process's worker threads. They start when first needed, and sleep when idle.
class worker_pool {
 public:
  void add(task_group& group, std::function<void()> body, int copies) {
    const auto shared = std::make_shared<const std::function<void()>>(std::move(body));
    const team& owner = *group.team_;
    {
      const std::scoped_lock lock(mutex_);
      queue_.insert(queue_.end(), static_cast<std::size_t>(copies), {&group, shared});
      group.unfinished_ += copies;
      group.queued_ += copies;
      queued_ += copies;
    }
    wake_workers(copies == 1);
    wake_waiters();
    grow(static_cast<std::size_t>(std::min(owner.size() - 1, owner.size() - owner.vacancies())));
  }

  /// Those that sleep then spin for a while, as after a task.
  void wake_workers(bool one) {
    ++calls_;
    if (one) {
      calls_.notify_one();
    } else {
      calls_.notify_all();
    }
  }

  /// Runs the group's queued tasks, so that it finishes even if every worker is busy elsewhere.
  void wait_for(task_group& group) {
    const auto ready = [&] { return group.unfinished_ == 0 || group.queued_ != 0; };
    while (group.unfinished_ != 0) {
      if (!spin_until(ready)) {
        std::unique_lock lock(mutex_);
        ++sleeping_waiters_;
        group_changed_.wait(lock, ready);
        --sleeping_waiters_;
      }
      if (group.queued_ != 0) run_one(&group);
    }
  }

 private:
  struct task {
    task_group* group;
    std::shared_ptr<const std::function<void()>> body;
  };

  void grow(std::size_t wanted) {
    if (started_ >= wanted) return;
    const std::scoped_lock lock(growth_);
    // Workers inherit this mask, so the user's signal handlers never run on them. Faults cannot be blocked.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    try {
      const process_cpus& cpus = process_wide<process_cpus>();
      for (; workers_.size() < wanted; ++started_) workers_.emplace_back([this, &cpus] { serve(cpus); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): with fewer threads the caller does the rest
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void serve(const process_cpus& cpus) {
    is_worker = true;
    cpus.admit_this_thread();
    pthread_setname_np(pthread_self(), "ferry");
    const auto ready = [this] { return queued_ != 0; };
    while (true) {
      // From a condition variable they would wake one after another, each for its turn at the lock.
      const unsigned seen = calls_;
      if (spin_until(ready)) {
        run_one(nullptr);
      } else {
        calls_.wait(seen);
      }
    }
  }

  /// Runs the oldest task of `only`, or of any group, if there still is one.
  void run_one(const task_group* only) {
    task taken{};
    {
      // Sleeping on a lock that is held so briefly would cost more than the wait.
      std::unique_lock lock(mutex_, std::defer_lock);
      if (!spin_until([&] { return lock.try_lock(); })) lock.lock();
      const auto found =
          std::ranges::find_if(queue_, [&](const task& t) { return only == nullptr || t.group == only; });
      if (found == queue_.end()) return;
      taken = std::move(*found);
      queue_.erase(found);
      --taken.group->queued_;
      --queued_;
    }
    taken.group->run(*taken.body);
    taken.body.reset();
    ++taken.group->team_->vacancies_;
    if (--taken.group->unfinished_ == 0) wake_waiters();  // The group may be gone from here on.
  }

  void wake_waiters() {
    if (sleeping_waiters_ == 0) return;
    const std::scoped_lock lock(mutex_);
    group_changed_.notify_all();
  }

  std::mutex mutex_;
  std::atomic<unsigned> calls_ = 0;
  std::condition_variable group_changed_;
  std::vector<task> queue_;
  std::atomic<int> queued_ = 0;
  std::atomic<int> sleeping_waiters_ = 0;

  std::mutex growth_;
  std::vector<std::jthread> workers_;
  std::atomic<std::size_t> started_ = 0;
};

team::team(int threads)
    : size_(std::min(threads > 0 ? threads : process_wide<process_cpus>().default_threads(), most_threads)),
      vacancies_(size_ - 1) {}

bool team::on_worker() { return is_worker; }

void team::wake() const {
  if (size_ > 1) process_wide<worker_pool>().wake_workers(false);
}

int team::reserve(std::size_t wanted) {
  int open = vacancies();
  while (open > 0) {
    const int taken = static_cast<int>(std::min(wanted, static_cast<std::size_t>(open)));
    if (vacancies_.compare_exchange_weak(open, open - taken)) return taken;
  }
  return 0;
}

void team::together(std::size_t threads, const std::function<void()>& body) {
  const int helpers = threads > 1 ? reserve(threads - 1) : 0;
  if (helpers == 0) {
    body();
    return;
  }
  task_group group(*this);
  const auto lead = [&] {
    try {
      group.spawn([&body] { body(); }, helpers);
    } catch (const std::bad_alloc&) {
      vacancies_ += helpers;  // A transfer that has begun to write must not fail, so the caller does it all.
    }
    body();
  };
  group.run_and_wait(std::cref(lead), false);
}

void task_group::spawn(std::function<void()> task, int copies) {
  process_wide<worker_pool>().add(*this, std::move(task), copies);
}

void task_group::run_and_wait(const std::function<void()>& own, bool stand_in) {
  run(own);
  if (unfinished_ != 0) {
    team_->vacancies_ += static_cast<int>(stand_in);
    process_wide<worker_pool>().wait_for(*this);
    team_->vacancies_ -= static_cast<int>(stand_in);
  }
  if (failure_) std::rethrow_exception(failure_);
}

void task_group::run(const std::function<void()>& task) noexcept {
  try {
    task();
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

}  // namespace ferry::detail
