#include "support/cpus.hpp"

#include <dirent.h>
#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/error.hpp>

#include "support/cpu_quota.hpp"
#include "support/libraries.hpp"

namespace ferry::detail {
namespace {

const char* environment(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): ferry sets none
  return value != nullptr && *value != '\0' ? value : nullptr;
}

/// 0 if it leaves the choice to ferry.
int threads_in_environment() {
  const char* const value = environment("FERRY_THREADS");
  if (value == nullptr) return 0;
  const std::string_view text = value;
  if (text.find_first_not_of("0123456789") != std::string_view::npos) {
    throw error(errc::bad_count, "FERRY_THREADS is \"" + std::string(text) +
                                     "\", which is not a number of threads\n  fix: Set it to a whole number such as "
                                     "4, or unset it for one thread on each CPU.");
  }
  int threads = INT_MAX;
  std::from_chars(value, value + text.size(), threads);
  return threads;
}

/// Python's packages each carry a copy, with a suffix on its name.
bool is_openmp_runtime(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(std::array{"libgomp", "libomp.", "libomp-", "libiomp5", "libnvomp"},
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

template <class Function>
Function* function_in(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

/// OpenMP cuts its places from the mask that the process started with, so they honour `taskset` and MPI's binding.
std::vector<int> cpus_in_places(void* runtime) {
  auto* const count_places = function_in<int()>(runtime, "omp_get_num_places");
  auto* const count_cpus = function_in<int(int)>(runtime, "omp_get_place_num_procs");
  auto* const list_cpus = function_in<void(int, int*)>(runtime, "omp_get_place_proc_ids");
  std::vector<int> cpus;
  if (count_places == nullptr || count_cpus == nullptr || list_cpus == nullptr) return cpus;
  for (int place = 0; place < count_places(); ++place) {
    const std::size_t listed = cpus.size();
    cpus.resize(listed + static_cast<std::size_t>(count_cpus(place)));
    list_cpus(place, cpus.data() + listed);
  }
  return cpus;
}

}  // namespace

process_cpus::process_cpus() : default_threads_(threads_in_environment()) {
  add_masks_of_threads();
  add_openmp_places();
  if (default_threads_ != 0) return;
  default_threads_ = std::clamp(CPU_COUNT_S(sizeof(mask_), mask_.data()), 1, cpu_quota().value_or(INT_MAX));
}

void process_cpus::add_masks_of_threads() {
  const auto include = [this](pid_t thread) {
    cpu_mask own;
    if (sched_getaffinity(thread, sizeof(own), own.data()) == 0)
      CPU_OR_S(sizeof(mask_), mask_.data(), mask_.data(), own.data());
  };
  include(0);
  if (DIR* const threads = opendir("/proc/self/task")) {
    while (const dirent* const entry = readdir(threads)) {  // NOLINT(concurrency-mt-unsafe): the stream is private
      include(static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10)));
    }
    closedir(threads);
  }
}

/// libgomp binds the main thread as it is loaded, and until a parallel region has run no thread has the other CPUs.
void process_cpus::add_openmp_places() {
  // Asking would start a runtime that is not yet in use.
  const std::array binders = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  if (std::ranges::none_of(binders, environment)) return;
  for (const std::string& path : loaded_libraries()) {
    void* const runtime = is_openmp_runtime(path) ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (runtime == nullptr) continue;
    for (const int cpu : cpus_in_places(runtime)) CPU_SET_S(static_cast<std::size_t>(cpu), sizeof(mask_), mask_.data());
    dlclose(runtime);
  }
}

void process_cpus::admit_this_thread() const { sched_setaffinity(0, sizeof(mask_), mask_.data()); }

}  // namespace ferry::detail
