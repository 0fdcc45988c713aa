// ferry_bench                                   lists the rows
// ferry_bench [--paced] [--shrink=N] ROW...     measures them, and takes Google Benchmark's flags too
//
// scripts/bench starts one such process for each large workload, so that each has a heap of its own.

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

#include "harness/registry.hpp"
#include "harness/timing.hpp"
#include "memory/target.hpp"
#include "mirror/state.hpp"

namespace bench {
namespace {

/// CTest's mark of a skipped test, which scripts/bench passes on.
constexpr int no_device_status = 77;

std::size_t shrink = 1;

std::vector<row>& all_rows() {
  static std::vector<row> rows;
  return rows;
}

const row& row_named(std::string_view name) {
  const auto found = std::ranges::find(all_rows(), name, &row::name);
  if (found == all_rows().end()) throw std::invalid_argument("no row is named " + std::string(name));
  return *found;
}

/// Keeps a row's trial, and the mirror in it, from the first repetition to the last.
class repeated {
 public:
  explicit repeated(const row& measurement) : row_(&measurement) {}

  void operator()(benchmark::State& state) {
    while (state.KeepRunning()) {
      if (failure_.empty()) measure(state);
      if (!failure_.empty()) state.SkipWithError(failure_.c_str());
    }
    if (++finished_ == row_->runs.repetitions) trial_ = nullptr;
  }

 private:
  void measure(benchmark::State& state) try {
    if (!trial_) {
      trial_ = row_->start();
      if (row_->runs.warm_up) trial_();
    }
    const sample result = trial_();
    state.SetIterationTime(result.seconds);
    state.counters["cpu_ms"] = 1000 * last_cpu_seconds;
    for (const auto& [name, value] : result.counters) state.counters[name] = value;
  } catch (const std::exception& error) {
    failure_ = error.what();
  }

  const row* row_;
  trial trial_;
  std::string failure_;
  int finished_ = 0;
};

void prepare(const std::vector<const row*>& chosen) {
  // On a thread of its own, the driver's allocations go to another arena and leave no holes in the workload's heap.
  auto device = std::async(std::launch::async, open_device);
  for (const row* measurement : chosen) measurement->build();
  benchmark::AddCustomContext("device", device.get());
  benchmark::CPUInfo::Get();
  for (const row* measurement : chosen) {
    measurement->reserve();
    benchmark::RegisterBenchmark(measurement->name.c_str(),
                                 [run = std::make_shared<repeated>(*measurement)](auto& state) { (*run)(state); })
        ->Iterations(1)
        ->Repetitions(measurement->runs.repetitions)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond);
  }
}

/// Processes prepare side by side but are timed one by one: each reports a stage and sleeps until it gets a line.
void pause_at(std::string_view stage) {
  std::cout << '\n' << stage << '\n' << std::flush;
  std::string line;
  if (!std::getline(std::cin, line)) std::quick_exit(EXIT_SUCCESS);
}

void run(const std::vector<std::string_view>& arguments) {
  constexpr std::string_view shrink_flag = "--shrink=";
  bool paced = false;
  std::vector<const row*> chosen;
  for (const std::string_view argument : arguments) {
    if (argument == "--paced") {
      paced = true;
    } else if (argument.starts_with(shrink_flag)) {
      shrink = std::max(1UL, std::stoul(std::string(argument.substr(shrink_flag.size()))));
    } else {
      chosen.push_back(&row_named(argument));
    }
  }
  if (chosen.empty()) {
    for (const row& measurement : all_rows()) std::cout << measurement.name << '\n';
    return;
  }
  prepare(chosen);
  if (paced) pause_at("ready");
  benchmark::RunSpecifiedBenchmarks();
  if (paced) pause_at("done");
}

}  // namespace

void add(row measurement) { all_rows().push_back(std::move(measurement)); }

std::size_t shrunk(std::size_t count) { return std::max<std::size_t>(count / shrink, 1); }

counts memory_use(const ferry::detail::mirror_core& gpu) {
  const ferry::stats totals = gpu.stats();
  return {{"bytes", totals.device_bytes},
          {"arrays", totals.arrays},
          {"plan_bytes", gpu.state()->plan_bytes()},
          {"pinned_bytes", ferry::detail::pinned_bytes()}};
}

}  // namespace bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  bench::run({argv + 1, argv + argc});
  // The structures are left to the operating system: freeing millions of blocks takes longer than measuring them.
  std::cout.flush();
  std::quick_exit(EXIT_SUCCESS);
} catch (const bench::no_device& error) {
  std::cerr << "There is no GPU to measure (" << error.what()
            << "). With -DFERRY_CUDA=OFF, the host target stands in.\n";
  std::_Exit(bench::no_device_status);
} catch (const std::exception& error) {
  std::cerr << "ferry_bench: " << error.what() << '\n';
  return EXIT_FAILURE;
}
