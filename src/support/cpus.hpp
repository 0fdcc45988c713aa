#pragma once

#include <sched.h>

#include <array>

namespace ferry::detail {

/// The CPUs that the process was given. One thread's own mask is too narrow where OpenMP binds threads.
class process_cpus {
 public:
  /// Throws `bad_count` if FERRY_THREADS is not a number.
  process_cpus();

  /// How many threads a call uses unless its options say: FERRY_THREADS, or as many as can run at once.
  [[nodiscard]] int default_threads() const { return default_threads_; }

  /// Lets the calling thread run on all of them.
  void admit_this_thread() const;

 private:
  void add_masks_of_threads();
  void add_openmp_places();

  /// Room for the most CPUs that Linux supports. The kernel refuses a mask that is shorter than its own.
  using cpu_mask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

  cpu_mask mask_{};
  int default_threads_ = 1;
};

}  // namespace ferry::detail
