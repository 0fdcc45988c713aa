#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include <ferry/detail/visitor.hpp>

#include "describe/origins.hpp"
#include "support/address.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// An `each` that has been given, and has not finished.
struct running_each {
  each_call call;

  /// How many are running, with this one.
  std::size_t depth;

  /// From an element's address to that of the copy to describe, if the whole array has one; otherwise 0.
  address to_copy = 0;
};

/// Adjacent elements, and the description that they are to get.
struct job {
  const element_type* type;
  const running_each* each;  ///< Null for the type's own.
  address first;
  std::size_t count;
  std::size_t index;             ///< The first element's, in its array.
  const origin* from = nullptr;  ///< Null unless paths are kept.

  [[nodiscard]] interval bytes() const { return {first, first + (count * type->size)}; }
  [[nodiscard]] job part(std::size_t start, std::size_t length) const {
    return {type, each, first + (start * type->size), length, index + start, from};
  }
  /// The elements that have bytes in `some`.
  [[nodiscard]] job part_over(interval some) const {
    const std::size_t start = (some.begin - first) / type->size;
    return part(start, divide_up(some.end - first, type->size) - start);
  }
  [[nodiscard]] each_call description() const {
    return each != nullptr ? each->call : each_call{type->describe, nullptr};
  }
  [[nodiscard]] std::size_t each_depth() const { return each != nullptr ? each->depth : 0; }
};

/// Shares out the descriptions of all that the roots reach, for those who keep no record. It starts on the calling
/// thread, and a thread that has been busy for a while gives half of its backlog to an idle one, so a list never wakes
/// a second and a tree soon has them all.
class traversal {
 public:
  /// One thread's part.
  class worker {
   public:
    worker(const worker&) = delete;
    worker& operator=(const worker&) = delete;

    /// Describes every element of the jobs, which fit in the cache. Says roughly how much work that was.
    virtual std::size_t describe(std::span<const job> jobs) = 0;

    /// Arrays that have been reached, and whose elements are waiting for their own description.
    std::vector<job> backlog;

   protected:
    worker() = default;
    ~worker() = default;
  };

  traversal(const traversal&) = delete;
  traversal& operator=(const traversal&) = delete;
  virtual ~traversal() = default;

  /// For an each, which must be finished before the description that gave it goes on.
  void describe_now(worker& caller, job elements);

  [[nodiscard]] team& workers() const { return *workers_; }

 protected:
  explicit traversal(team& workers) : workers_(&workers), group_(workers) {}

  /// `list_roots` is for the first worker that is added. Throws what a worker throws, or a description's `wild_read`.
  void traverse(const std::function<void()>& list_roots);

  /// Called by one thread at a time.
  virtual worker& add_worker() = 0;

  /// Called before a second thread starts, and maybe again later.
  virtual void expect_company() = 0;

 private:
  void drain(worker& self);
  void share_backlog(worker& self);
  void describe_together(worker& caller, const job& elements, std::size_t step);

  /// A worker that fails is not put back: the traversal is over.
  worker& take_worker();
  void put_back(worker& idle);

  team* workers_;
  task_group group_;
  std::mutex mutex_;
  std::vector<worker*> idle_;
};

}  // namespace ferry::detail
