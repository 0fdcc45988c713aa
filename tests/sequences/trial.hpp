#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include <ferry/ferry.hpp>

#include "sequences/device.hpp"
#include "sequences/generator.hpp"
#include "sequences/pool.hpp"
#include "sequences/survey.hpp"
#include "support/dice.hpp"

namespace ferry::test::sequences {

struct Side {
  Memory memory;
  Picture picture;
};

/// Both sides at one moment.
struct State {
  Side host, device;
  Memory raw_device;
};

/// One random structure and its mirror.
class Trial {
 public:
  Trial(std::uint64_t seed, const options& settings)
      : dice(seed),
        pool(dice.one_of({0, 8, 8, 40})),
        worlds_(Generator(dice, pool).worlds()),
        device_(pool, settings.memory) {
    gpu = upload(worlds_, {.memory = &device_, .threads = settings.threads});
    device_.locate(gpu);
    agreed = state();
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { gpu = {}; }

  [[nodiscard]] State state(std::span<const Member> chosen = {}) {
    State now{.host = {pool.save(), survey(chosen)}, .device = {}, .raw_device = device_.save()};
    now.device.memory = device_.view(now.raw_device);
    pool.restore(now.device.memory);
    now.device.picture = survey(chosen);
    pool.restore(now.host.memory);
    return now;
  }

  /// Runs `change(picture)`, and undoes it if it leaves a count out of bounds.
  template <class Change>
  void change_host(const Change& change) {
    const Memory before = pool.save();
    change(survey());
    if (!survey().in_bounds) pool.restore(before);
  }

  /// The device's state stands in the pool meanwhile.
  template <class Change>
  void change_device(const Change& change) {
    const Memory host = pool.save();
    const Memory before = device_.view(device_.save());
    pool.restore(before);
    change_host(change);
    device_.write(before, pool.save());
    pool.restore(host);
  }

  void revert_host() { pool.restore(agreed.host.memory); }

  /// Kernels never write what only the host uses, so that stays as a member push may have left it.
  void revert_device() {
    const Memory latest = device_.view(device_.save());
    device_.restore(agreed.raw_device);
    Memory reverted = agreed.device.memory;
    for (const Field& field : agreed.device.picture.fields) {
      const std::size_t at = pool.offset_of(field.at);
      if (field.role == Role::host_only) std::memcpy(&reverted[at], &latest[at], sizeof(void*));
    }
    device_.write(agreed.device.memory, std::move(reverted));
  }

  Dice dice;
  Pool pool;
  mirror<World> gpu;
  State agreed;  ///< After the last whole transfer. Its links are the planned shape.

 private:
  [[nodiscard]] Picture survey(std::span<const Member> chosen = {}) const { return Survey::of(worlds_, &pool, chosen); }

  std::span<World> worlds_;
  Device device_;
};

}  // namespace ferry::test::sequences
