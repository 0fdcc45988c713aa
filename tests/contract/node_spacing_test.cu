// Lists of many lone nodes, of which two, or a node and another array, may meet.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

using ferry::test::number;

FERRY_SUITE(NodeSpacing);

struct SpacedNode {
  SpacedNode* next;
  std::int64_t values[2];
};

void describe(ferry::members& m, const SpacedNode& node) { m.object(node.next); }

struct SpacedList {
  SpacedNode* first;
  std::int64_t* extra;
};

void describe(ferry::members& m, const SpacedList& list) {
  m.object(list.first);
  m.array(list.extra, 1);
}

/// A list with room to spare around each node, on both sides of an address at which claims go on in a new bitmap.
class Spaced {
 public:
  static constexpr std::size_t count = 200;
  static constexpr std::size_t step = 10;  ///< In words.

  explicit Spaced(std::size_t phase) : pool_(2 * bitmap_bytes / 8), nodes_(count) {
    const std::uintptr_t earliest = number(pool_.data()) + (count * step * 8);
    const std::size_t border = (earliest + bitmap_bytes - (earliest % bitmap_bytes) - number(pool_.data())) / 8;
    for (std::size_t i = 0; i != count; ++i) nodes_[i] = &pool_[border + phase + (i * step) - (count / 2 * step)];
  }

  std::int64_t*& operator[](std::size_t index) { return nodes_[index]; }

  SpacedList link(std::int64_t* extra = nullptr) {
    const auto node = [&](std::size_t i) { return i != count ? reinterpret_cast<SpacedNode*>(nodes_[i]) : nullptr; };
    for (std::size_t i = 0; i != count; ++i) node(i)->next = node(i + 1);
    return {node(0), extra};
  }

 private:
  static constexpr std::size_t bitmap_bytes = 32768 * sizeof(SpacedNode);

  std::vector<std::int64_t> pool_;
  std::vector<std::int64_t*> nodes_;
};

TEST_P(NodeSpacing, TwoNodesThatMeetKeepTheirDistance) {
  ferry::test::shrink_blocks();
  for (std::size_t phase = 0; phase != Spaced::step; ++phase) {
    for (const std::size_t index : {30U, 99U, 100U}) {
      for (const std::ptrdiff_t words : {-3, 1, 2, 3, 4}) {
        Spaced nodes(phase);
        nodes[170] = nodes[index] + words;
        // One that overlaps another's values puts a pointer among them.
        SpacedList list = nodes.link();
        if (words == 1 || words == 2) {
          EXPECT_TRUE(ferry::test::throws(ferry::errc::bad_pointer, [&] { return ferry::upload(list, settings()); }));
          continue;
        }
        const auto gpu = ferry::upload(list, settings());
        EXPECT_EQ(gpu.stats().arrays, Spaced::count + (words == 4 ? 1 : 0));
        if (words != 4) {
          EXPECT_EQ(gpu.device_address(nodes[170]), gpu.device_address(nodes[index]) + words);
        }
      }
    }
  }
}

TEST_P(NodeSpacing, AnArrayThatMeetsANodeKeepsItsDistance) {
  ferry::test::shrink_blocks();
  for (std::size_t phase = 0; phase != 3; ++phase) {
    for (const std::ptrdiff_t words : {-1, 1, 2, 3}) {
      Spaced nodes(phase);
      SpacedList list = nodes.link(nodes[100] + words);
      const auto gpu = ferry::upload(list, settings());
      EXPECT_EQ(gpu.root().extra, gpu.device_address(nodes[100]) + words);
    }
  }
}

}  // namespace
