// Shapes that change: particles in cells, of which a few are resized at each step; and vectors that kernels append to.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "harness/checksum.hpp"
#include "harness/device.hpp"
#include "harness/registry.hpp"
#include "harness/timing.hpp"

namespace bench {
namespace {

struct grain {
  float position[3];
  float velocity[3];
  std::uint64_t id;
};

struct cell {
  double energy;
  std::vector<grain> grains;
};

struct sum_ids {
  const cell* cells;

  FERRY_HOST_DEVICE std::uint64_t operator()(std::size_t i) const {
    std::uint64_t sum = 0;
    for (const grain& one : ferry::view(cells[i].grains)) sum += one.id * (i + 1);
    return sum;
  }
};

/// About 33 particles to a cell, and 54 MB to 50,000 cells.
class grid {
 public:
  explicit grid(std::size_t count) : cells_(count) {
    for (cell& one : cells_) one.grains.resize(17 + (dice_() % 33), {{}, {}, dice_()});
  }

  ferry::mirror<cell> upload() { return ferry::upload(cells_, default_options()); }

  /// Others at each call, so that nothing is in cache from the last.
  std::vector<std::size_t> choose(std::size_t count) {
    std::vector<std::size_t> chosen(count);
    std::ranges::generate(chosen, [&] { return dice_() % cells_.size(); });
    return chosen;
  }

  [[nodiscard]] std::size_t size() const { return cells_.size(); }

  /// A particle goes from one of each pair to the other, so that all change their size.
  void migrate(const std::vector<std::size_t>& chosen) {
    for (std::size_t i = 0; i + 1 < chosen.size(); i += 2) {
      std::vector<grain>& from = cells_[chosen[i]].grains;
      if (from.empty()) continue;
      const grain moving = from.back();
      from.pop_back();
      cells_[chosen[i + 1]].grains.push_back(moving);
    }
  }

  void check(const ferry::mirror<cell>& gpu) const {
    require(sum_on_device(size(), sum_ids{gpu.get()}) == sum_on_host(size(), sum_ids{cells_.data()}),
            "the cells differ");
  }

 private:
  std::mt19937_64 dice_;
  std::vector<cell> cells_;
};

using step = std::function<void(grid&, ferry::mirror<cell>&, const std::vector<std::size_t>& chosen)>;

void step_whole(grid& all, ferry::mirror<cell>& gpu, const std::vector<std::size_t>& chosen) {
  gpu.pull();
  all.migrate(chosen);
  gpu = all.upload();
}

void step_only(grid& all, ferry::mirror<cell>& gpu, const std::vector<std::size_t>& chosen) {
  gpu.pull(ferry::only(chosen));
  all.migrate(chosen);
  gpu.update(ferry::only(chosen));
}

/// Adds a row whose `trial_of(structure)` works on a structure that all rows of its workload share.
template <class Structure>
void add_row(const std::string& name, effort runs, const std::shared_ptr<std::unique_ptr<Structure>>& shared,
             std::size_t count, const std::function<trial(Structure&)>& trial_of) {
  const auto build = [=] {
    if (!*shared) *shared = std::make_unique<Structure>(shrunk(count));
  };
  add({.name = name, .runs = runs, .build = build, .reserve = [] {}, .start = [=] { return trial_of(**shared); }});
}

void add_steps(std::size_t count) {
  const bool is_huge = count > 1'000'000;
  const auto shared = std::make_shared<std::unique_ptr<grid>>();
  const std::string name = "cells/" + std::to_string(count) + "/fresh/";
  // Only the last result is checked, as a check reads every cell.
  const auto add_step = [&](const std::string& row, effort runs, std::size_t cells, const step& timed) {
    add_row<grid>(name + row, runs, shared, count, [=](grid& all) -> trial {
      return [=, &all, left = runs.repetitions + (runs.warm_up ? 1 : 0),
              gpu = std::make_shared<ferry::mirror<cell>>(all.upload())]() mutable {
        const std::vector<std::size_t> chosen = all.choose(cells);
        const double time = seconds([&] { timed(all, *gpu, chosen); });
        if (--left == 0) all.check(*gpu);
        return sample{time};
      };
    });
  };
  add_step("step/whole", {is_huge ? 1 : 11, true}, 10, step_whole);
  add_step("step/first-ten", {1, false}, 10, step_only);
  add_step("step/ten", {201, true}, 10, step_only);
  add_step("step/percent", {is_huge ? 3 : 21, true}, count / 100, step_only);
  add_step("update/upload", {is_huge ? 1 : 11, true}, 10, [](grid& all, auto& gpu, const auto& chosen) {
    all.migrate(chosen);
    gpu = all.upload();
  });
  add_step("update/ferry", {is_huge ? 1 : 11, true}, 10, [](grid& all, auto& gpu, const auto& chosen) {
    all.migrate(chosen);
    gpu.update();
  });
  if (is_huge) return;

  add_row<grid>(name + "churn/ferry", {1, false}, shared, count, [](grid& all) -> trial {
    return [&all] {
      ferry::mirror<cell> gpu = all.upload();
      const double time = seconds([&] {
        for (std::size_t left = shrunk(100'000); left != 0; --left) {
          const std::vector<std::size_t> chosen = all.choose(10);
          all.migrate(chosen);
          gpu.update(ferry::only(chosen));
        }
      });
      all.check(gpu);
      const auto bytes = [](const ferry::mirror<cell>& one) { return static_cast<double>(one.stats().device_bytes); };
      return sample{time, {{"bytes", bytes(gpu)}, {"fresh_bytes", bytes(all.upload())}}};
    };
  });
}

constexpr unsigned room = 40;

struct outbox {
  std::vector<grain> grains;
};

void describe(ferry::members& m, const outbox& box) { m.growable(box.grains, room); }

/// What a program has without growables: all the room, and a count.
struct fixed_outbox {
  grain* grains;
  unsigned count;
};

void describe(ferry::members& m, const fixed_outbox& box) { m.array(box.grains, room); }

struct outboxes {
  explicit outboxes(std::size_t count) : growing(count), fixed(count), storage(count, std::vector<grain>(room)) {
    for (std::size_t i = 0; i != count; ++i) fixed[i] = {storage[i].data(), 0};
  }

  std::vector<outbox> growing;
  std::vector<fixed_outbox> fixed;
  std::vector<std::vector<grain>> storage;
};

template <class Box>
struct empty_boxes {
  Box* boxes;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    if constexpr (std::is_same_v<Box, outbox>) {
      ferry::grow(boxes[i].grains).clear();
    } else {
      boxes[i].count = 0;
    }
  }
};

/// Thread i appends to a box that no neighbour does.
template <class Box>
struct append {
  Box* boxes;
  std::uint32_t count;
  std::uint32_t salt;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    Box& box = boxes[((static_cast<std::uint32_t>(i) + salt) * 0x9E3779B1U >> 4U) % count];
    const grain made{{}, {}, i};
    if constexpr (std::is_same_v<Box, outbox>) {
      static_cast<void>(ferry::grow(box.grains).try_push_back(made));
    } else {
      box.grains[ferry::detail::atomic_add(&box.count, 1U)] = made;
    }
  }
};

std::uint64_t id_sum(const outbox& box) {
  std::uint64_t sum = 0;
  for (const grain& one : box.grains) sum += one.id;
  return sum;
}

std::uint64_t id_sum(const fixed_outbox& box) {
  std::uint64_t sum = 0;
  for (unsigned i = 0; i != box.count; ++i) sum += box.grains[i].id;
  return sum;
}

/// Kernels fill the boxes to `share` on average. The row times that, or the pull after it.
template <class Box>
trial fill_and_pull(std::vector<Box>& boxes, double share, bool times_kernel) {
  return [=, &boxes, salt = 0U,
          gpu = std::make_shared<ferry::mirror<Box>>(ferry::upload(boxes, default_options()))]() mutable {
    const auto appends = static_cast<std::size_t>(share * room * static_cast<double>(boxes.size()));
    run_on_device(boxes.size(), empty_boxes<Box>{gpu->get()});
    salt += 7919 * 7919;
    const double kernel = seconds(
        [&] { run_on_device(appends, append<Box>{gpu->get(), static_cast<std::uint32_t>(boxes.size()), salt}); });
    const double pull = seconds([&] { gpu->pull(); });
    require(sum_on_host(boxes.size(), [&](std::size_t i) { return id_sum(boxes[i]); }) == appends * (appends - 1) / 2,
            "a particle is lost");
    return sample{times_kernel ? kernel : pull};
  };
}

void add_growables() {
  const auto shared = std::make_shared<std::unique_ptr<outboxes>>();
  const auto add_pair = [&](const std::string& call, const std::string& rival, double share, bool times_kernel) {
    const std::string name = "outboxes/large/fresh/" + call + '/';
    add_row<outboxes>(name + rival, {7, true}, shared, 1'000'000,
                      [=](outboxes& all) { return fill_and_pull(all.fixed, share, times_kernel); });
    add_row<outboxes>(name + "ferry", {7, true}, shared, 1'000'000,
                      [=](outboxes& all) { return fill_and_pull(all.growing, share, times_kernel); });
  };
  add_pair("pull-live", "whole-room", 0.05, false);
  add_pair("append", "atomicAdd", 0.25, true);
}

const bool added = [] {
  add_steps(50'000);
  add_steps(5'000'000);
  add_growables();
  return true;
}();

}  // namespace
}  // namespace bench
