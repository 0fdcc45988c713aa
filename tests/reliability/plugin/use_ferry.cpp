#include <vector>

#include <ferry/ferry.hpp>

/// Large enough to start a worker, and to leave pages in ferry's pool.
extern "C" bool use_ferry() {
  std::vector<int> numbers(500'000, 7);
  auto copy = ferry::upload(numbers, {.memory = ferry::host_memory(), .threads = 2});
  numbers.back() = 0;
  copy.pull();
  return numbers.back() == 7;
}
