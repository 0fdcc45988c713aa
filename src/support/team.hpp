#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>

namespace ferry::detail {

/// One call's share of the process's worker threads. Until work is handed out, no thread is started or woken.
class team {
 public:
  /// `threads` counts the caller; 0 means the process's default.
  explicit team(int threads);

  /// Whether the calling thread is one of ferry's own.
  static bool on_worker();

  [[nodiscard]] int size() const { return size_; }

  /// How many more threads could be working for this team right now.
  [[nodiscard]] int vacancies() const { return vacancies_.load(std::memory_order_relaxed); }

  /// Says that work for all is about to come. Waking takes the workers longer than it takes the caller.
  void wake() const;

  /// Fills up to `wanted` vacancies and says how many. Each must be passed on to `task_group::spawn`.
  int reserve(std::size_t wanted);

  /// Runs `body()` on up to `threads` threads at once, the caller among them. May be nested.
  /// It fails only if `body` does.
  void together(std::size_t threads, const std::function<void()>& body);

  /// Runs `body(i)` for each i below `count`, on up to `threads` threads. The first exception stops it and is rethrown.
  template <class Body>
  void for_each(std::size_t count, const Body& body, std::size_t threads = SIZE_MAX) {
    for_each_with<std::nullptr_t>(count, [&](std::size_t i, std::nullptr_t /*unused*/) { body(i); }, threads);
  }

  /// The same, as `body(i, Scratch&)`. Each thread has one Scratch, which therefore stays in its core's cache.
  template <class Scratch, class Body>
  void for_each_with(std::size_t count, const Body& body, std::size_t threads = SIZE_MAX) {
    std::atomic<std::size_t> next = 0;
    const auto take_turns = [&] {
      try {
        Scratch own{};
        for (std::size_t i = next++; i < count; i = next++) body(i, own);
      } catch (...) {
        next = count;
        throw;
      }
    };
    together(std::min(count, threads), std::cref(take_turns));
  }

 private:
  friend class task_group;
  friend class worker_pool;

  int size_;
  alignas(64) std::atomic<int> vacancies_;
};

/// Tasks that are waited for together. They may add more.
class task_group {
 public:
  explicit task_group(team& owner) : team_(&owner) {}
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group() = default;

  /// Queues `copies` runs of `task`, for as many reserved vacancies. Only for code under `run_and_wait`.
  void spawn(std::function<void()> task, int copies);

  /// Runs `own` and then queued tasks until all have finished, and rethrows the first exception.
  /// `stand_in`: while the caller is idle, it counts as a vacancy.
  void run_and_wait(const std::function<void()>& own, bool stand_in);

  [[nodiscard]] bool failed() const { return failed_.load(std::memory_order_relaxed); }

 private:
  friend class worker_pool;

  void run(const std::function<void()>& task) noexcept;

  team* team_;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> queued_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace ferry::detail
