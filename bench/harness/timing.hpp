#pragma once

// ferry's workers and OpenMP's share the same cores. Each side is timed as if the other were not in the program.

#include <omp.h>
#include <sched.h>

#include <chrono>
#include <ctime>

namespace bench {

/// What all the process's threads used during the call that was timed last.
inline double last_cpu_seconds = 0;

inline double cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
}

template <class Call>
double time_of(const Call& call) {
  const double cpu_before = cpu_seconds();
  const auto start = std::chrono::steady_clock::now();
  call();
  const auto end = std::chrono::steady_clock::now();
  last_cpu_seconds = cpu_seconds() - cpu_before;
  return std::chrono::duration<double>(end - start).count();
}

/// Times a call with OpenMP's threads gone: idle, they would spin on the cores that the call needs.
/// `before` runs just ahead of it, and is not timed.
template <class Before, class Call>
double seconds(const Before& before, const Call& call) {
  omp_pause_resource_all(omp_pause_soft);
  before();
  return time_of(call);
}

template <class Call>
double seconds(const Call& call) {
  return seconds([] {}, call);
}

/// Keeps the calling thread on the `index`th of the allowed CPUs.
inline void bind_thread(const cpu_set_t& allowed, int index) {
  cpu_set_t one{};
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && index-- == 0) CPU_SET(cpu, &one);
  }
  sched_setaffinity(0, sizeof(one), &one);
}

/// Times a call with OpenMP's threads awake, each on its own CPU: two that share one wait out each other's spinning.
/// OMP_PROC_BIND would bind the main thread for good.
template <class Before, class Call>
double seconds_with_openmp(const Before& before, const Call& call) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
#pragma omp parallel
  bind_thread(allowed, omp_get_thread_num());
  before();
  const double time = time_of(call);
  sched_setaffinity(0, sizeof(allowed), &allowed);
  return time;
}

template <class Call>
double seconds_with_openmp(const Call& call) {
  return seconds_with_openmp([] {}, call);
}

}  // namespace bench
