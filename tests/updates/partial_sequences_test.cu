// Random sequences of calls on some roots and on all, among changes on both sides. Each call is judged by what both
// sides hold before and after it, which the test reads without ferry's help.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <vector>

#include "support/targets.hpp"
#include "updates/town.hpp"

namespace ferry::test {
namespace {

/// All that one house reaches on one side, in the order of its description.
struct Estate {
  std::vector<int*> places;
  std::vector<int> values;
  std::vector<int> lengths;
  std::vector<int> post;
  const int* link = nullptr;

  friend bool operator==(const Estate&, const Estate&) = default;

  [[nodiscard]] bool has_shape_of(const Estate& other) const {
    return places == other.places && lengths == other.lengths && link == other.link;
  }
};

using Estates = std::vector<Estate>;
using Chosen = std::set<std::size_t>;

struct Deliver {
  House* house;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const {
    static_cast<void>(grow(house->post).try_push_back(-static_cast<int>(i)));
  }
};

class PartialSequences : public OnTarget {
 protected:
  void play(std::uint64_t seed) {
    SCOPED_TRACE(seed);
    detail::tuned = {};
    if (seed % 2 == 0) shrink_blocks();
    Dice dice(seed);
    sharing_ = seed % 3 != 0;
    Town town(dice, 2 + dice.below(7), sharing_);
    town_ = &town;
    gpu_ = upload(town.houses, settings(1 + static_cast<int>(seed % 4)));
    sent_ = read_host();
    for (int step = 0; step != 60 && !HasFailure(); ++step) {
      SCOPED_TRACE(step);
      take_step(dice);
    }
    gpu_ = {};
  }

  int partial_updates = 0;

 private:
  enum class Call : std::uint8_t { push, pull, update };

  template <class Read>
  static Estate read_house(House* house, const Read& read) {
    Estate found;
    const auto add = [&](int* first, int count) {
      found.lengths.push_back(count);
      found.values.resize(found.values.size() + static_cast<std::size_t>(count));
      if (count != 0) read(&found.values[found.places.size()], first, static_cast<std::size_t>(count) * sizeof(int));
      for (int i = 0; i != count; ++i) found.places.push_back(first + i);
    };
    const auto get = [&]<class T>(const T& member) {
      T value{};
      read(static_cast<void*>(&value), static_cast<const void*>(&member), sizeof(T));
      return value;
    };
    add(&house->value, 1);
    for (const Window window : get(house->windows)) add(window.first, window.count);
    std::set<Shed*> seen;
    for (Shed* shed = get(house->shed); shed != nullptr && seen.insert(shed).second; shed = get(shed->next)) {
      add(&shed->value, 1);
      add(get(shed->stock).first, get(shed->stock).count);
    }
    found.link = get(house->link);
    std::array<int*, 2> ends = {};
    read(static_cast<void*>(ends.data()), static_cast<const void*>(&house->post), sizeof(ends));
    found.post.resize(static_cast<std::size_t>(ends[1] - ends[0]));
    if (!found.post.empty()) read(found.post.data(), ends[0], found.post.size() * sizeof(int));
    return found;
  }

  [[nodiscard]] Estates read_host() const {
    Estates all;
    for (House& house : town_->houses) all.push_back(read_house(&house, &std::memcpy));
    return all;
  }

  [[nodiscard]] Estates read_device() const {
    Estates all;
    for (std::size_t i = 0; i != gpu_.size(); ++i) all.push_back(read_house(gpu_.get() + i, &copy));
    return all;
  }

  void take_step(Dice& dice) {
    const std::size_t count = town_->houses.size();
    const std::size_t house = dice.below(count);
    const auto any_of = [&](const Estate& estate) { return estate.places[dice.below(estate.places.size())]; };
    const std::size_t kind = dice.below(16);
    if (kind < 4) {
      town_->change(house);
    } else if (kind == 4) {
      *any_of(read_host()[house]) = town_->fresh_value();
    } else if (kind < 7) {
      poke(any_of(read_device()[house]), town_->fresh_value());
    } else if (kind == 7) {
      launch(dice.below(2) == 0 ? 1 : 300, Deliver{gpu_.get() + house});
    } else {
      const Call transfer = kind < 14 ? Call::pull : Call::push;
      const Call call = kind < 12 ? Call::update : transfer;
      Chosen chosen = {house};
      const bool whole = dice.below(call == Call::update ? 12 : 3) == 0;
      const bool with_changed = dice.below(2) == 0;
      const Estates host = read_host();
      for (std::size_t i = 0; i != count; ++i) {
        if (whole || dice.below(5) == 0 || (call == Call::update && with_changed && !host[i].has_shape_of(sent_[i])))
          chosen.insert(i);
      }
      judge(call, chosen, whole);
    }
  }

  void make(Call call, const Chosen& chosen, bool whole) {
    if (call == Call::update) whole ? gpu_.update() : gpu_.update(only(chosen));
    if (call == Call::push) whole ? gpu_.push() : gpu_.push(only(chosen));
    if (call == Call::pull) whole ? gpu_.pull() : gpu_.pull(only(chosen));
  }

  [[nodiscard]] bool must_succeed(Call call, const Chosen& chosen, const Estates& host) const {
    const auto is_unchanged = [&](std::size_t i) { return host[i].has_shape_of(sent_[i]); };
    if (call == Call::update) return chosen.size() == host.size() || !sharing_;
    const auto fits = [&](std::size_t i) { return host[i].post.size() <= post_room; };
    return !sharing_ && std::ranges::all_of(chosen, is_unchanged) &&
           (call == Call::pull || std::ranges::all_of(chosen, fits));
  }

  void judge(Call call, const Chosen& chosen, bool whole) {
    const Estates host_before = read_host();
    const Estates device_before = read_device();
    try {
      make(call, chosen, whole);
    } catch (const error& refusal) {
      // A link may lead into what only a root that has not been sent yet holds.
      EXPECT_TRUE(refusal.code() == errc::shape_changed || (sharing_ && refusal.code() == errc::bad_link))
          << refusal.what();
      EXPECT_FALSE(must_succeed(call, chosen, host_before)) << refusal.what();
      EXPECT_TRUE(read_host() == host_before && read_device() == device_before) << refusal.what();
      return;
    }
    partial_updates += static_cast<int>(call == Call::update && chosen.size() != host_before.size());
    const Estates host = read_host();
    const Estates device = read_device();
    EXPECT_TRUE(call == Call::pull ? device == device_before : host == host_before);
    for (const std::size_t i : chosen) {
      ASSERT_EQ(host[i].lengths, device[i].lengths) << i;
      EXPECT_EQ(host[i].values, device[i].values) << i;
      EXPECT_EQ(host[i].post, device[i].post) << i;
      sent_[i] = host[i];
    }
    if (call == Call::pull) {
      expect_others_unharmed(chosen, host_before, host, host);
    } else {
      expect_others_unharmed(chosen, device_before, device, host);
      expect_same_sharing(chosen, host, device, call == Call::update);
    }
    expect_links_lead_somewhere(device);
  }

  /// On the side that was written, theirs change only in memory that one of them now shares with the chosen on the
  /// host.
  static void expect_others_unharmed(const Chosen& chosen, const Estates& before, const Estates& after,
                                     const Estates& host) {
    std::set<int*> of_others;
    for (std::size_t i = 0; i != host.size(); ++i) {
      if (!chosen.contains(i)) of_others.insert(host[i].places.begin(), host[i].places.end());
    }
    std::set<int*> shared;
    for (const std::size_t i : chosen) {
      for (std::size_t k = 0; k != host[i].places.size(); ++k) {
        if (of_others.contains(host[i].places[k])) shared.insert(after[i].places[k]);
      }
    }
    for (std::size_t i = 0; i != before.size(); ++i) {
      if (chosen.contains(i)) continue;
      EXPECT_EQ(after[i].post, before[i].post) << i;
      EXPECT_EQ(after[i].link, before[i].link) << i;
      if (std::ranges::none_of(before[i].places, [&](int* place) { return shared.contains(place); })) {
        EXPECT_TRUE(after[i] == before[i]) << i;
      }
    }
  }

  /// What the chosen share on the host, with each other and with the houses that have not changed, they share there.
  void expect_same_sharing(const Chosen& chosen, const Estates& host, const Estates& device, bool with_links) const {
    std::map<const int*, const int*> to_device;
    std::map<const int*, const int*> to_host;
    const auto pair_up = [&](const int* here, const int* there) {
      EXPECT_EQ(to_device.emplace(here, there).first->second, there);
      EXPECT_EQ(to_host.emplace(there, here).first->second, here);
    };
    for (const std::size_t i : chosen) {
      for (std::size_t k = 0; k != host[i].places.size(); ++k) pair_up(host[i].places[k], device[i].places[k]);
    }
    for (const std::size_t i : chosen) {
      if (with_links && to_device.contains(host[i].link)) pair_up(host[i].link, device[i].link);
    }
    for (std::size_t i = 0; i != host.size(); ++i) {
      if (chosen.contains(i) || !host[i].has_shape_of(sent_[i]) || host[i].lengths != device[i].lengths) continue;
      for (std::size_t k = 0; k != host[i].places.size(); ++k) {
        if (to_host.contains(device[i].places[k])) pair_up(host[i].places[k], device[i].places[k]);
      }
    }
  }

  static void expect_links_lead_somewhere(const Estates& device) {
    std::set<const int*> live = {nullptr};
    for (const Estate& one : device) {
      for (const int* const place : one.places) live.insert({place, place + 1});
    }
    for (const Estate& one : device) EXPECT_TRUE(live.contains(one.link));
  }

  Town* town_ = nullptr;
  bool sharing_ = false;
  mirror<House> gpu_;
  Estates sent_;  ///< The host's shape of each house when it last moved.
};

INSTANTIATE_TEST_SUITE_P(, PartialSequences, testing::Values(Target::host, Target::gpu), target_name);

TEST_P(PartialSequences, GiveTheRightValuesOrAnErrorWithNothingWritten) {
  const auto [first, end] = seeds_to_try(on_gpu() ? 12 : 150);
  for (std::uint64_t seed = first; seed != end && !HasFailure(); ++seed) play(seed);
  EXPECT_GT(partial_updates, static_cast<int>(4 * (end - first)));
}

}  // namespace
}  // namespace ferry::test
