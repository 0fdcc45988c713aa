// Layouts whose arrays start, end and meet at the edges of the tiles into which host addresses are cut.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/dice.hpp"
#include "support/host_arrays.hpp"
#include "support/targets.hpp"
#include "support/tuning.hpp"

namespace {

using ferry::test::Dice;
using ferry::test::GuardedPages;
using ferry::test::number;
using ferry::test::shrink_blocks;

FERRY_SUITE(Tiles);

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = kibibyte * kibibyte;

/// Zeroed memory on both sides of an address at which a tile of any size starts.
class Borderland {
 public:
  [[nodiscard]] char* border() const {
    return pages_.first<char>() + (3 * mebibyte) - (number(pages_.first<char>()) % mebibyte);
  }

 private:
  GuardedPages pages_{6 * mebibyte};
};

struct alignas(64) Brick {
  char bytes[64];
};

struct Beacon {
  char* aim;
  std::int64_t value;
};

void describe(ferry::members& m, const Beacon& b) { m.link(b.aim); }

struct Stake {
  enum Kind : std::uint8_t { array, input, output, bricks, beacons, link } kind;
  char* first;
  std::size_t bytes;
};

void describe(ferry::members& m, const Stake& s) {
  if (s.kind == Stake::array) m.array(s.first, s.bytes);
  if (s.kind == Stake::input) m.input(s.first, s.bytes);
  if (s.kind == Stake::output) m.output(s.first, s.bytes);
  if (s.kind == Stake::bricks) m.array_as<Brick>(s.first, s.bytes / sizeof(Brick));
  if (s.kind == Stake::beacons) m.array_as<Beacon>(s.first, s.bytes / sizeof(Beacon));
  if (s.kind == Stake::link) m.link(s.first);
}

/// Random stakes in a stretch of memory, and what the manual says of each of its bytes.
class Claimed {
 public:
  static constexpr std::size_t size = 12 * kibibyte;
  enum Use : std::uint8_t { goes_up = 1, comes_down = 2, in_beacon = 4, in_pointer = 8 };

  Claimed(char* memory, Dice& dice) : base(memory), dice_(&dice) {
    const std::size_t longest = dice.one_of({8, 40, 300, 5000});
    const std::size_t grain = dice.one_of({1, 1, 8, 16, 16});
    const std::size_t kinds = dice.one_of({1, 1, 3, 4, 5, 5});
    for (std::size_t k = dice.one_of({2, 6, 30, 200}); k != 0; --k)
      add(static_cast<Stake::Kind>(dice.below(kinds)), longest, grain);
    fill();
    const bool has_links = !stakes.empty() && dice.percent(50);
    for (std::size_t at = 0; at != size; at += sizeof(Beacon)) {
      if ((uses[at] & in_pointer) != 0) reinterpret_cast<Beacon*>(base + at)->aim = has_links ? some_aim() : nullptr;
    }
    for (int k = 0; has_links && k != 10; ++k) stakes.push_back({Stake::link, some_aim(), 0});
    if (dice.percent(30)) std::ranges::sort(stakes, {}, &Stake::first);
  }

  /// Gives every byte but the pointers' a new value.
  void fill() const {
    const std::size_t start = dice_->below(251);
    for (std::size_t at = 0; at != size; ++at) {
      if ((uses[at] & in_pointer) == 0) base[at] = static_cast<char>(1 + ((start + at) % 251));
    }
  }

  /// The stretches of bytes in use, as offsets.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> stretches() const {
    std::vector<std::pair<std::size_t, std::size_t>> all;
    for (std::size_t at = 0; at != size; ++at) {
      if (uses[at] == 0) continue;
      if (at == 0 || uses[at - 1] == 0) all.emplace_back(at, at);
      ++all.back().second;
    }
    return all;
  }

  char* base;
  std::vector<Stake> stakes;
  std::vector<std::uint8_t> uses = std::vector<std::uint8_t>(size);

 private:
  std::size_t some_place() {
    if (!stakes.empty() && dice_->percent(20)) {
      const Stake& other = dice_->pick(stakes);
      return static_cast<std::size_t>(other.first - base) + dice_->one_of({0, other.bytes, other.bytes + 1});
    }
    if (dice_->percent(50)) return dice_->below(size);
    return (kibibyte * (1 + dice_->below(11))) + dice_->one_of({0, 15, 16, 16, 16, 17, 32}) - 16;
  }

  char* some_aim() {
    const Stake& other = dice_->pick(stakes);
    return other.first + dice_->one_of({0, other.bytes, other.bytes, dice_->below(other.bytes + 1)});
  }

  void add(Stake::Kind kind, std::size_t longest, std::size_t grain) {
    if (kind == Stake::bricks) grain = sizeof(Brick);
    if (kind == Stake::beacons) grain = sizeof(Beacon);
    const std::size_t bytes = grain * (1 + (dice_->below(dice_->percent(5) ? 2100 : longest) / grain));
    const std::size_t at = (some_place() / grain * grain) - (dice_->percent(50) ? bytes : 0);
    if (at > size || at + bytes > size) return;
    // Beacons may touch other arrays, but overlap only each other.
    const bool is_beacon = kind == Stake::beacons;
    for (std::size_t i = at; i != at + bytes; ++i) {
      if (uses[i] != 0 && ((uses[i] & in_beacon) != 0) != is_beacon) return;
    }
    for (std::size_t i = at; i != at + bytes; ++i) {
      if (kind != Stake::output) uses[i] |= goes_up;
      if (kind != Stake::input) uses[i] |= comes_down;
      if (is_beacon) uses[i] |= in_beacon;
      if (is_beacon && i % sizeof(Beacon) < sizeof(char*)) uses[i] |= in_pointer;
    }
    stakes.push_back({kind, base + at, bytes});
  }

  Dice* dice_;
};

/// Compares a mirror of some stakes with their model.
class Surveyor : ferry::test::OnTarget {
 public:
  Surveyor(Claimed& model, ferry::mirror<Stake>& gpu) : model_(&model), gpu_(&gpu) {}

  void expect_layout() const {
    const auto stretches = model_->stretches();
    std::size_t bytes = model_->stakes.size() * sizeof(Stake);
    for (const auto& [begin, end] : stretches) {
      char* const host = model_->base + begin;
      const char* const device = gpu_->device_address(host);
      ASSERT_NE(device, nullptr) << begin;
      for (std::size_t at = 0; at < end - begin; at += 61) ASSERT_EQ(gpu_->device_address(host + at), device + at);
      ASSERT_EQ(gpu_->device_address(model_->base + end - 1), device + (end - begin - 1));
      ASSERT_EQ(gpu_->device_address(host - 1), nullptr) << begin;
      ASSERT_EQ(gpu_->device_address(model_->base + end), nullptr) << end;
      const auto starts_later = [&](const Stake& s) {
        return s.bytes != 0 && s.first > host && s.first < model_->base + end;
      };
      if (std::ranges::any_of(model_->stakes, starts_later)) {
        ASSERT_EQ(number(device) % 16, begin % 16) << begin;
      } else {
        ASSERT_EQ(number(device) % (end - begin < 4096 ? 16 : 256), 0U) << begin;
      }
      bytes += end - begin;
    }
    const ferry::stats stats = gpu_->stats();
    EXPECT_EQ(stats.arrays, stretches.size() + 1);
    for (const auto& row : stats.by_type) bytes -= row.bytes;
    EXPECT_EQ(bytes, 0U);
  }

  void expect_pointers() const {
    const std::vector<Stake> device = peek(gpu_->get(), gpu_->size());
    for (std::size_t i = 0; i != device.size(); ++i) {
      const Stake& host = model_->stakes[i];
      ASSERT_EQ(number(device[i].first), number(on_device(host.first))) << host.first - model_->base;
      ASSERT_TRUE(host.kind != Stake::bricks || number(device[i].first) % alignof(Brick) == 0);
      if (host.kind != Stake::beacons) continue;
      const auto* beacon = reinterpret_cast<const Beacon*>(host.first);
      for (const Beacon& there : peek(reinterpret_cast<Beacon*>(device[i].first), host.bytes / sizeof(Beacon)))
        ASSERT_EQ(number(there.aim), number(on_device(beacon++->aim)));
    }
  }

  /// Bytes that do not go up must be as in `otherwise`.
  void expect_sent(const std::vector<char>& otherwise) const {
    const std::vector<char> device = device_bytes();
    for (std::size_t at = 0; at != Claimed::size; ++at) {
      if (has(at, Claimed::in_pointer)) continue;
      ASSERT_EQ(device[at], has(at, Claimed::goes_up) ? model_->base[at] : otherwise[at]) << "byte " << at;
    }
  }

  /// Changes every value on the device, and calls `pull`.
  template <class Pull>
  void expect_pulled(const Pull& pull) const {
    std::vector<char> device = device_bytes();
    std::vector<char> expected(model_->base, model_->base + Claimed::size);
    for (std::size_t at = 0; at != Claimed::size; ++at) {
      if (has(at, Claimed::in_pointer)) continue;
      device[at] = static_cast<char>(device[at] + 3);
      if (has(at, Claimed::comes_down)) expected[at] = device[at];
    }
    for (const auto& [begin, end] : model_->stretches())
      copy(gpu_->device_address(model_->base + begin), &device[begin], end - begin);
    pull();
    const auto wrong = std::mismatch(expected.begin(), expected.end(), model_->base).first;
    ASSERT_TRUE(wrong == expected.end()) << "byte " << wrong - expected.begin();
  }

  void expect_downloaded() const {
    const std::vector<char> device = device_bytes();
    const auto result = ferry::download(*gpu_);
    for (std::size_t i = 0; i != result.size(); ++i) {
      const Stake& host = model_->stakes[i];
      if (host.bytes == 0 || host.kind == Stake::beacons) continue;
      ASSERT_EQ(std::memcmp(result[i].first, device.data() + (host.first - model_->base), host.bytes), 0) << i;
    }
  }

  /// In the host's order, with zeros where nothing was uploaded.
  [[nodiscard]] std::vector<char> device_bytes() const {
    std::vector<char> bytes(Claimed::size);
    for (const auto& [begin, end] : model_->stretches())
      copy(&bytes[begin], gpu_->device_address(model_->base + begin), end - begin);
    return bytes;
  }

 private:
  void TestBody() override {}

  [[nodiscard]] bool has(std::size_t at, Claimed::Use use) const { return (model_->uses[at] & use) != 0; }

  [[nodiscard]] const char* on_device(const char* host) const {
    if (host == nullptr) return nullptr;
    const char* const inside = gpu_->device_address(host);
    return inside != nullptr ? inside : gpu_->device_address(host - 1) + 1;
  }

  Claimed* model_;
  ferry::mirror<Stake>* gpu_;
};

// FERRY_SEEDS=n tries n seeds, and FERRY_FIRST_SEED=s starts at s.
TEST_P(Tiles, RandomArraysAroundEdgesMatchAModelOfEachByte) {
  const Borderland land;
  const auto [first, end] = ferry::test::seeds_to_try(60);
  for (std::uint64_t seed = first; seed != end && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    ferry::detail::tuned = {};
    if (seed % 4 != 3) shrink_blocks();
    Dice dice(seed);
    Claimed model(land.border() - (Claimed::size / 2), dice);
    if (model.stakes.empty()) continue;
    auto gpu = ferry::upload(model.stakes, settings(static_cast<int>(dice.one_of({1, 2, 8}))));
    const Surveyor check(model, gpu);
    const auto check_all = [&](const char* when, const std::vector<char>& outputs) {
      SCOPED_TRACE(when);
      check.expect_layout();
      if (HasFailure()) return;
      check.expect_pointers();
      check.expect_sent(outputs);
      check.expect_downloaded();
    };
    const auto push_and_check = [&](const char* when) {
      const std::vector<char> before = check.device_bytes();
      model.fill();
      gpu.push();
      check_all(when, before);
    };
    check_all("after the upload", std::vector<char>(Claimed::size));
    if (HasFailure()) return;
    if (dice.percent(50)) check.expect_pulled([&] { gpu.pull(); });
    if (dice.percent(50)) check.expect_pulled([&] { gpu.pull(&Stake::first); });
    if (dice.percent(50)) push_and_check("after a push");

    std::vector<Stake> reversed = peek(gpu.get(), gpu.size());
    std::ranges::reverse(reversed);
    copy(gpu.get(), reversed.data(), reversed.size() * sizeof(Stake));
    const std::vector<Stake> before = model.stakes;
    check.expect_pulled([&] { gpu.pull(ferry::relink); });
    ASSERT_TRUE(std::ranges::equal(model.stakes.rbegin(), model.stakes.rend(), before.begin(), before.end(), {},
                                   &Stake::first, &Stake::first));
    push_and_check("after a relink");
    check.expect_pulled([&] { gpu.pull(); });
  }
}

struct Cursored {
  char* begin;
  char* cursor;
  char* end;
};

struct Sealed {
  Cursored inside;
};

void describe(ferry::members& m, const Sealed& s) { m.hidden(s.inside, s.inside.begin, s.inside.end - s.inside.begin); }

TEST_P(Tiles, AHiddenEndAtAnEdgeStaysWithItsArray) {
  const Borderland land;
  char* const edge = land.border();
  for (const std::size_t bytes : {std::size_t{1}, std::size_t{16}, kibibyte, mebibyte, mebibyte + 1}) {
    // The next tile is empty, or has an array that touches this one, or one that does not.
    for (const std::size_t next : {mebibyte, std::size_t{0}, std::size_t{1}, std::size_t{16}}) {
      std::vector<Sealed> host = {{{edge + next, edge + next, edge + next + 5}}, {{edge - bytes, edge, edge}}};
      auto gpu = ferry::upload(host, settings());
      for (int round = 0; round != 2; ++round, gpu.push()) {
        const Cursored device = peek(gpu.get() + 1).inside;
        EXPECT_EQ(number(device.end) - number(device.begin), bytes) << next;
        EXPECT_EQ(number(device.cursor), number(device.end));
        EXPECT_EQ(gpu.stats().arrays, next == 0 ? 2U : 3U);
      }
    }
  }
}

TEST_P(Tiles, ALinkToAnEndAtAnEdgeIsNotTakenForTheNextTilesFirstArray) {
  const Borderland land;
  char* const edge = land.border();
  for (const std::size_t next : {16U, 17U, 512U, 1008U, 1024U}) {
    std::vector<Stake> host = {{Stake::array, edge - 32, 32}, {Stake::array, edge + next, 8}, {Stake::link, edge, 0}};
    auto gpu = ferry::upload(host, settings());
    for (int round = 0; round != 2; ++round, gpu.push()) {
      const std::vector<Stake> device = peek(gpu.get(), 3);
      EXPECT_EQ(number(device[2].first), number(device[0].first) + 32) << next;
      EXPECT_EQ(number(device[1].first), number(gpu.device_address(edge + next)));
    }
  }
}

TEST_P(Tiles, ALinkJustBeyondAnEndAtAnEdgeIsRefused) {
  const Borderland land;
  char* const edge = land.border();
  for (const auto& [end, aim] : {std::pair(edge, edge + 1), std::pair(edge - 1, edge), std::pair(edge + 8, edge - 9)}) {
    const std::vector<Stake> host = {{Stake::array, end - 16, 16}, {Stake::link, aim, 0}};
    EXPECT_TRUE(ferry::test::throws(ferry::errc::bad_link, [&] { return ferry::upload(host, settings()); }));
  }
}

TEST_P(Tiles, LongSlidingWindowsAndTheirDuplicatesAreSentOnce) {
  constexpr std::size_t count = 30'000;
  constexpr std::size_t width = 2 * mebibyte;
  const Borderland land;
  char* const first = land.border() - mebibyte - 7;
  std::vector<Stake> host;
  for (std::size_t i = 0; i != 2 * count; ++i) host.push_back({Stake::array, first + (i * 7919 % count), width});
  for (const int threads : {1, 2, 8}) {
    auto gpu = ferry::upload(host, settings(threads));
    EXPECT_EQ(gpu.stats().arrays, 2U);
    EXPECT_LT(gpu.stats().device_bytes, (host.size() * sizeof(Stake)) + width + count + kibibyte);
    const std::vector<Stake> device = peek(gpu.get(), gpu.size());
    for (std::size_t i = 0; i != host.size(); ++i) ASSERT_EQ(device[i].first - device[0].first, host[i].first - first);
    poke(device[0].first + width + count - 2, static_cast<char>(threads));
    gpu.pull();
    EXPECT_EQ(first[width + count - 2], threads);
  }
}

/// It is 24 bytes long, so some lie across edges; and its initialisers let a derived class use its last four.
struct Bead {
  Bead* next = nullptr;
  Bead* other = nullptr;
  int value = 0;
};

void describe(ferry::members& m, const Bead& b) {
  m.object(b.next);
  m.object(b.other);
}

struct Necklace {
  Bead* clasp;
};

void describe(ferry::members& m, const Necklace& n) { m.object(n.clasp); }

TEST_P(Tiles, ARingInAPoolAcrossEdgesCanBeReversed) {
  constexpr std::size_t count = 500;
  shrink_blocks();
  for (const std::size_t stride : {1U, 2U, 43U}) {
    for (const int threads : {1, 2, 8}) {
      const Borderland land;
      const auto bead = [&](std::size_t i) {
        return reinterpret_cast<Bead*>(land.border() - (4 * kibibyte)) + (i * 77 % count * stride);
      };
      for (std::size_t i = 0; i != count; ++i) *bead(i) = {bead(i + 1), bead(i * i), 0};
      Necklace host{bead(0)};
      auto gpu = ferry::upload(host, settings(threads));
      EXPECT_EQ(gpu.stats().arrays, 1 + (stride == 1 ? 1 : count));
      const auto there = [&](std::size_t i) { return gpu.device_address(bead(i)); };
      for (std::size_t i = 0; i != count; ++i) {
        ASSERT_EQ(peek(there(i)).other, there(i * i));
        poke(there(i), {there(i + count - 1), there(i * i), static_cast<int>(i)});
      }
      gpu.pull(ferry::relink);
      for (std::size_t i = 0; i != count; ++i) {
        ASSERT_EQ(bead(i + 1)->next, bead(i));
        ASSERT_EQ(bead(i)->other, bead(i * i));
        ASSERT_EQ(bead(i)->value, static_cast<int>(i));
      }
    }
  }
}

}  // namespace
