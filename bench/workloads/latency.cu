// Calls as a program makes them: the first of its process, and those that follow other work.

#include <chrono>
#include <cstddef>
#include <string>

#include "harness/calls.hpp"
#include "workloads/problems.hpp"

namespace bench {
namespace {

/// Long enough for idle threads to fall asleep, and their cores with them.
void do_other_work() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  while (std::chrono::steady_clock::now() < end) {
  }
}

/// Unlike the other baselines it allocates its device memory, as a first call must.
void add_first_flatten(const workload<octree>& work) {
  work.add("first/flatten", pace::cold, [](fixture<octree>& data) -> trial {
    return [&data] {
      buffer used{nullptr, nullptr};
      const double time = seconds([&] {
        data.device = device_buffer(by_hand(data).bytes());
        used = by_hand(data).flatten();
      });
      data.check_upload(by_hand(data).copy());
      return sample{time};
    };
  });
}

void add_second_upload(const workload<octree>& work) {
  work.add("first/second", pace::cold, [](fixture<octree>& data) -> trial {
    return [&data] {
      const mirror_of<octree> first = upload(data.shape);
      mirror_of<octree> second;
      do_other_work();
      const double time = seconds([&] { second = upload(data.shape); });
      data.check_upload(second);
      return sample{time};
    };
  });
}

void add_paused_calls(const workload<octree>& work) {
  work.add("paused-upload/ferry", pace::quick, [](fixture<octree>& data) -> trial {
    return [&data] {
      mirror_of<octree> gpu;
      const double time = seconds(do_other_work, [&] { gpu = upload(data.shape); });
      data.check_upload(gpu);
      return sample{time};
    };
  });
  add_on_mirror(work, "paused-pull/ferry", pace::quick, [](auto& data, auto& gpu) {
    data.spoil(gpu);
    const double time = seconds(do_other_work, [&] { gpu.pull(); });
    data.check_pull(gpu);
    return time;
  });
  add_upload_by_hand(
      work, "expert", pace::quick,
      [](auto& hand) { return seconds_with_openmp(do_other_work, [&] { hand.expert(); }); }, "paused-upload");
  add_pull_by_hand(
      work, "expert", pace::quick,
      [](auto& hand, std::size_t bytes) {
        return seconds_with_openmp(do_other_work, [&] { hand.expert_pull(bytes); });
      },
      "paused-pull");
}

const bool added = [] {
  constexpr std::size_t nodes_in_a_megabyte = 930;
  for (const std::size_t megabytes : {1U, 8U, 64U}) {
    const workload<octree> work("octree", {std::to_string(megabytes) + "MB", megabytes * nodes_in_a_megabyte, true});
    add_upload(work, pace::cold, "first/ferry");
    add_second_upload(work);
    add_first_flatten(work);
    add_upload(work, pace::quick);
    add_paused_calls(work);
  }
  return true;
}();

}  // namespace
}  // namespace bench
