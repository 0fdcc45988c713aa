// Random sequences of calls and changes against an independent model. FERRY_SEEDS=n tries n seeds, and
// FERRY_FIRST_SEED=s starts at s. A failure lists the steps that led to it.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "sequences/changes.hpp"
#include "sequences/model.hpp"
#include "sequences/trial.hpp"
#include "sequences/world.hpp"
#include "support/dice.hpp"
#include "support/targets.hpp"
#include "support/tuning.hpp"

namespace ferry::test::sequences {
namespace {

template <auto... Chosen>
Selection selection(const char* name) {
  return {name,
          {Member(Chosen)...},
          [](mirror<World>& gpu) { gpu.push(Chosen...); },
          [](mirror<World>& gpu) { gpu.pull(Chosen...); }};
}

#define SELECT(...) selection<__VA_ARGS__>(#__VA_ARGS__)

const std::vector<Selection>& selections() {
  static const std::vector<Selection> all = {
      SELECT(&Item::mass),
      SELECT(&Item::charge, &Item::spin),
      SELECT(&Row::values),
      SELECT(&Row::count),
      SELECT(&Row::count, &Row::values, &Item::mass),
      SELECT(&Grid::cells),
      SELECT(&Grid::height),
      SELECT(&Grid::height, &Grid::width),
      SELECT(&Csr::rows),
      SELECT(&Csr::row_start),
      SELECT(&Csr::columns),
      SELECT(&Csr::rows, &Csr::row_start, &Csr::columns),
      SELECT(&Hybrid::is_indirect),
      SELECT(&Hybrid::indirect_count, &Hybrid::values),
      SELECT(&Recording::lengths),
      SELECT(&Recording::channels),
      SELECT(&Channel::gain),
      SELECT(&Channel::samples, &Recording::channel_count),
      SELECT(&Task::item),
      SELECT(&Task::next),
      SELECT(&Tagged::kind),
      SELECT(&Tagged::kind, &Item::spin),
      SELECT(&Choice::held),
      SELECT(&Maybe::item),
      SELECT(&Maybe::row),
      SELECT(&Table::entries),
      SELECT(&Opaque::total),
      SELECT(&Opaque::item, &Opaque::row),
      SELECT(&Many<Row>::count, &Many<Csr>::count),
      SELECT(&World::unions, &World::opaques),
      SELECT(&World::matrices, &World::queues),
  };
  return all;
}

/// Runs one trial's steps, and keeps their names.
class Sequence {
 public:
  explicit Sequence(Trial& trial) : trial_(&trial), dice_(&trial.dice) {
    // A few, so that they recur and find their plans cached.
    for (std::size_t k = dice_->one_of({2, 6, 24}); k != 0; --k) favourites_.push_back(&dice_->pick(selections()));
    if (dice_->percent(50)) favourites_.push_back(&selections().front());
  }

  void step() {
    change_sides();
    call();
    if (testing::Test::HasFailure()) return;
    trial_->change_host(initialise_leftovers);
    trial_->change_device(initialise_leftovers);
    if (dice_->percent(40)) run("host reverts", [&] { trial_->revert_host(); });
    if (dice_->percent(25)) run("device reverts", [&] { trial_->revert_device(); });
  }

  [[nodiscard]] const std::string& history() const { return history_; }

 private:
  template <class Step>
  void run(const std::string& name, const Step& step) {
    if (testing::Test::HasFailure()) return;
    history_ += "\n  " + name;
    step();
  }

  void change_sides() {
    const auto values = [&](const Picture& picture) { change_values(picture, *dice_); };
    if (dice_->percent(50)) run("host changes values", [&] { trial_->change_host(values); });
    if (dice_->percent(50)) run("device changes values", [&] { trial_->change_device(values); });
    while (dice_->percent(35)) {
      // With the same dice, both sides often make the same change.
      Dice for_host(dice_->below(SIZE_MAX));
      Dice for_device = for_host;
      const auto on_host = [&](const Picture& picture) { Reshaper(picture, for_host, true).run(); };
      const auto on_device = [&](const Picture& picture) { Reshaper(picture, for_device, false).run(); };
      const std::size_t who = dice_->below(5);
      if (who <= 1) run("host changes shape", [&] { trial_->change_host(on_host); });
      if (who >= 1) run("device changes shape", [&] { trial_->change_device(on_device); });
    }
  }

  void call() {
    const Selection& chosen = *dice_->pick(favourites_);
    const std::string names = chosen.name;
    switch (dice_->one_of({0, 1, 2, 2, 3, 4, 4, 4, 5, 5, 5})) {
      case 0:
        run("push()", [&] { check_push(*trial_); });
        break;
      case 1:
        run("pull()", [&] { check_pull(*trial_); });
        break;
      case 2:
        run("pull(relink)", [&] { check_relink(*trial_); });
        break;
      case 3:
        run("download", [&] { check_download(*trial_); });
        break;
      case 4:
        run("push(" + names + ")", [&] { check_member_push(*trial_, chosen); });
        break;
      default:
        run("pull(" + names + ")", [&] { check_member_pull(*trial_, chosen); });
    }
  }

  Trial* trial_;
  Dice* dice_;
  std::vector<const Selection*> favourites_;
  std::string history_;
};

FERRY_SUITE(Sequences);

TEST_P(Sequences, GiveTheRightValuesOrAnErrorWithNothingWritten) {
  const auto [first, end] = seeds_to_try(100);
  for (std::uint64_t seed = first; seed != end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    detail::tuned = {};
    if (seed % 8 != 7) shrink_blocks();
    Trial trial(seed, settings(static_cast<int>(1 + (seed % 3 * (seed % 3)))));
    check_upload(trial);
    Sequence sequence(trial);
    for (int k = 0; k != 30 && !HasFailure(); ++k) sequence.step();
    ASSERT_FALSE(HasFailure()) << "after" << sequence.history();
  }
}

}  // namespace
}  // namespace ferry::test::sequences
