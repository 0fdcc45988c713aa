// Random structures against an independent model. FERRY_SEEDS=n tries n seeds, and FERRY_FIRST_SEED=s starts at s.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "properties/trial.hpp"
#include "support/dice.hpp"
#include "support/host_arrays.hpp"
#include "support/targets.hpp"
#include "support/tuning.hpp"

namespace {

using ferry::errc;
using ferry::test::Byte;
using ferry::test::Call;
using ferry::test::Cell;
using ferry::test::Dice;
using ferry::test::Edge;
using ferry::test::Model;
using ferry::test::number;
using ferry::test::OnTarget;
using ferry::test::shrink_blocks;
using ferry::test::Target;
using ferry::test::target_name;
using ferry::test::throws;
using ferry::test::Trial;

class Properties : public OnTarget {
 protected:
  /// Most trials are small, with shrunk blocks. One in 8 is small and one in 32 large, with blocks as users have them.
  static void for_each_trial(void (*property)(Trial&), bool relinkable = false) {
    const auto [first, end] = ferry::test::seeds_to_try(64);
    for (std::uint64_t seed = first; seed != end && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      ferry::detail::tuned = {};
      if (seed % 8 != 7) shrink_blocks();
      const std::size_t banks = seed % 32 == 31 ? 128 : 1 + (seed % 5);
      EXPECT_NO_THROW({
        Trial trial(seed, banks, relinkable, settings(static_cast<int>(1 + (seed % 3 * (seed % 3)))));
        trial.check_device([](std::size_t) { return Byte{0}; });
        if (!HasFailure()) property(trial);
      });
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, Properties, testing::Values(Target::host, Target::gpu), target_name);

TEST_P(Properties, ArraysAreAlignedCountedAndFound) {
  for_each_trial([](Trial& t) {
    for (const Model::Array& array : t.model.arrays()) {
      const bool alone = !t.model.copies(array.first - 1) && !t.model.copies(array.first + array.bytes) &&
                         std::ranges::all_of(std::span(&t.model.of(array.first), array.bytes),
                                             [](const Model::Facts& facts) { return facts.arrays == 1; });
      const std::size_t host_alignment = std::min<std::size_t>(number(array.first) & -number(array.first), 16);
      const std::size_t lone_alignment = array.bytes < 4096 ? 16 : 256;
      const std::size_t promised = alone ? lone_alignment : host_alignment;
      ASSERT_EQ(number(t.image.translate(array.first)) % std::max(promised, array.alignment), 0U)
          << array.bytes << " bytes at " << t.pool.index_of(array.first) << (alone ? ", alone" : ", joined");
    }
    std::size_t stretches = 0;
    for (std::size_t i = 0; i != t.pool.size(); ++i) {
      if (t.model[i].arrays != 0 && !t.model.copies(t.pool.at(i) - 1)) ++stretches;
    }
    for (const Edge* const edge : t.model.edges(Call::scratch)) stretches += edge->count == 0 ? 0 : 1;
    EXPECT_EQ(t.gpu.stats().arrays, stretches);
    for (int probe = 0; probe != 500; ++probe) {
      Byte* const place = t.pool.at(t.dice.below(t.pool.size()));
      ASSERT_EQ(t.gpu.device_address(place), t.model.copies(place) ? t.image.translate(place) : nullptr);
    }
  });
}

TEST_P(Properties, AuditRaisesNoFalseAlarm) {
  for_each_trial([](Trial& t) {
    const ferry::findings found = ferry::audit(t.generator.roots(), settings());
    EXPECT_TRUE(found.empty()) << found;
  });
}

TEST_P(Properties, PushAndPullMoveExactlyTheDescribedBytes) {
  for_each_trial([](Trial& t) {
    const std::vector<Byte> pulled = t.change_device_values();
    t.gpu.pull();
    ASSERT_NO_FATAL_FAILURE(t.check_host(pulled));
    for (int i = 0; i != 5; ++i) t.image.of(&t.dice.pick(t.dice.pick(t.model.cells())->edges)) = {};
    t.image.store();
    t.check_push();
  });
}

TEST_P(Properties, AMemberTransferMovesOnlyThatMember) {
  for_each_trial([](Trial& t) {
    std::vector<Byte> expected = t.pool.save();
    std::vector<Byte> allowed = expected;
    const std::vector<Byte> pulled = t.change_device_values();
    for (const Cell* const cell : t.model.cells()) {
      // The value of a const cell may also be an array that is not const.
      const std::size_t i = t.pool.index_of(cell);
      std::copy_n(&pulled[i], sizeof(cell->value), &allowed[i]);
      if (t.model[i].cell_down) std::copy_n(&pulled[i], sizeof(cell->value), &expected[i]);
    }
    t.gpu.pull(&Cell::value);
    ASSERT_NO_FATAL_FAILURE(t.check_host(expected, allowed));

    t.change_host_values();
    for (const Cell* const cell : t.model.cells()) t.image.of(cell).value = cell->value;
    const std::vector<Byte> pushed = t.device_values();
    t.gpu.push(&Cell::value);
    t.image.load();
    EXPECT_TRUE(t.device_values() == pushed);
  });
}

/// How far apart an edge's elements are; 0 if it has no count.
std::size_t element_bytes(Call call) {
  switch (call) {
    case Call::bytes:
    case Call::input:
    case Call::output:
    case Call::range:
      return 1;
    case Call::cells:
    case Call::const_cells:
      return sizeof(Cell);
    case Call::words:
    case Call::objects:
    case Call::each_object:
    case Call::rows:
    case Call::each_row:
      return sizeof(void*);
    default:
      return 0;
  }
}

/// Drops an edge's first or last element, or all that it leads to. The edge may be the host's or the device's.
void cut(Edge& edge, Dice& dice) {
  const std::size_t step = element_bytes(edge.call);
  if (step == 0 || edge.count < 2 || dice.percent(20)) {
    edge.bytes = edge.last = nullptr;
    edge.count = 0;
    return;
  }
  --edge.count;
  if (dice.percent(50)) edge.bytes += step;
  if (edge.call == Call::range) edge.last = edge.bytes + edge.count;
}

/// The edges that are not null on the device, in cells that a kernel may change.
std::vector<Edge*> live_edges(const Model& model) {
  std::vector<Edge*> live;
  for (Cell* const cell : model.cells()) {
    for (Edge& edge : cell->edges) {
      if (model.of(cell).cell_down && model.of(&edge.bytes).followed) live.push_back(&edge);
    }
  }
  return live;
}

/// Makes one change of shape to `edge`. `other` is any live edge of the same side.
void reshape(Edge& edge, const Edge& other, Dice& dice) {
  const bool moves = other.bytes != edge.bytes && other.call != Call::scratch && edge.call != Call::scratch;
  if (moves && dice.percent(40)) {
    edge = other;
  } else if (edge.call != Call::range && dice.percent(20)) {
    edge.call = Call::keep;
  } else {
    cut(edge, dice);
  }
}

TEST_P(Properties, OneChangeOfShapeOnTheHostStopsPushAndPull) {
  for_each_trial([](Trial& t) {
    const std::vector<Edge*> live = live_edges(t.model);
    const std::vector<Byte> pulled = t.change_device_values();
    const std::vector<Byte> device = t.image.bytes();
    for (std::size_t round = 0; round != std::min<std::size_t>(live.size(), 4); ++round) {
      Edge& edge = *t.dice.pick(live);
      const Edge original = edge;
      reshape(edge, *t.dice.pick(live), t.dice);
      const std::vector<Byte> before = t.pool.save();
      ASSERT_TRUE(throws(errc::shape_changed, [&] { t.gpu.pull(); })) << "call " << static_cast<int>(original.call);
      ASSERT_TRUE(throws(errc::shape_changed, [&] { t.gpu.push(); })) << "call " << static_cast<int>(original.call);
      ASSERT_NO_FATAL_FAILURE(t.check_host(before));
      edge = original;
    }
    t.image.load();
    ASSERT_TRUE(t.image.bytes() == device);
    t.gpu.pull();
    t.check_host(pulled);
  });
}

TEST_P(Properties, OneChangeOfShapeOnTheDeviceStopsPull) {
  for_each_trial([](Trial& t) {
    const std::vector<Edge*> live = live_edges(t.model);
    const std::vector<Byte> before = t.pool.save();
    const std::vector<Byte> pulled = t.change_device_values();
    for (std::size_t round = 0; round != std::min<std::size_t>(live.size(), 4); ++round) {
      Edge& edge = t.image.of(t.dice.pick(live));
      const Edge original = edge;
      reshape(edge, t.image.of(t.dice.pick(live)), t.dice);
      t.image.store();
      ASSERT_TRUE(throws(errc::shape_changed, [&] { t.gpu.pull(); })) << "call " << static_cast<int>(original.call);
      ASSERT_NO_FATAL_FAILURE(t.check_host(before));
      edge = original;
    }
    t.image.store();
    t.gpu.pull();
    t.check_host(pulled);
  });
}

/// Moves pointers on the host, only ever to what is already copied.
void rearrange(Trial& t) {
  const std::vector<Cell*>& cells = t.model.cells();
  for (std::size_t moves = 1 + t.dice.below(t.dice.one_of({1, 10, cells.size()})); moves != 0; --moves) {
    Cell& a = *t.dice.pick(cells);
    Cell& b = *t.dice.pick(cells);
    Edge& edge = t.dice.pick(a.edges);
    switch (t.dice.below(5)) {
      case 0:
        std::swap(a.edges, b.edges);
        break;
      case 1:
        edge = t.dice.pick(b.edges);
        break;
      case 2:
        cut(edge, t.dice);
        break;
      default:
        std::swap(edge, t.dice.pick(b.edges));
    }
  }
  t.aim_links(false);
}

void check_relink(Trial& t) {
  const std::vector<Byte> before = t.pool.save();
  const Model old = t.model;
  std::vector<Byte> expected = t.change_device_values();
  rearrange(t);
  for (const Cell* const cell : old.cells()) {
    for (const Edge& edge : cell->edges) {
      Edge& device = t.image.of(&edge) = edge;
      if (edge.call != Call::keep) device.bytes = t.image.translate(edge.bytes);
      if (edge.call == Call::range) device.last = device.bytes + edge.count;
      std::copy_n(reinterpret_cast<const Byte*>(&edge), sizeof(edge), &expected[t.pool.index_of(&edge)]);
    }
  }
  t.image.store();
  t.pool.restore(before);

  // What the new shape no longer pulls may come back or not.
  std::vector<Byte> allowed = expected;
  for (std::size_t i = 0; i != allowed.size(); ++i) {
    if (!t.model[i].down) allowed[i] = before[i];
  }
  t.gpu.pull(ferry::relink);
  ASSERT_NO_FATAL_FAILURE(t.check_host(expected, allowed));
  t.check_push();
}

TEST_P(Properties, RelinkGivesTheHostTheDevicesShape) {
  for_each_trial(
      [](Trial& t) {
        ASSERT_NO_FATAL_FAILURE(check_relink(t));
        ASSERT_NO_FATAL_FAILURE(check_relink(t));
        const std::vector<Byte> pulled = t.change_device_values();
        t.gpu.pull();
        t.check_host(pulled);
      },
      true);
}

}  // namespace
