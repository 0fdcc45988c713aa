// How `download` gets bytes from a GPU: what it fetches, in how many trips, and what descriptions see meanwhile.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "download/fake_gpu.hpp"
#include "download/structures.hpp"
#include "support/peak_memory.hpp"
#include "support/targets.hpp"

namespace ferry::detail::downloading {
namespace {

using test::throws;

std::vector<int> sequence(int first, int count) {
  std::vector<int> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class T>
const T* roots_of(const std::unique_ptr<snapshot_memory>& copy) {
  return static_cast<const T*>(copy->root);
}

/// Row i holds 1 + i % 7 numbers from i on.
template <class Put>
std::vector<Row> make_rows(int count, const Put& put) {
  std::vector<Row> rows;
  for (int i = 0; i != count; ++i) rows.push_back({1 + (i % 7), put(sequence(i, 1 + (i % 7)))});
  return rows;
}

void expect_rows(const Row* rows, int count) {
  for (int i = 0; i != count; ++i) {
    ASSERT_EQ(std::vector(rows[i].values, rows[i].values + rows[i].count), sequence(i, 1 + (i % 7)));
  }
}

TEST(Fetching, SeparateAllocationsComeInBulk) {
  FakeGpu gpu;
  Row* const rows = gpu.put(make_rows(20'000, [&](const auto& values) { return gpu.put(values); }));
  expect_rows(roots_of<Row>(gpu.download(rows, 20'000)), 20'000);
  EXPECT_LT(gpu.trips, 100U);
  EXPECT_LT(gpu.questions, 20'200U);
  EXPECT_EQ(gpu.reads_outside_blocks, 0U);
}

TEST(Fetching, SeparateAllocationsComeInBulkInAnyOrder) {
  // Rows of 128 numbers touch, and must in the snapshot too. With the longest, the fetched copies are kept.
  for (const int length : {100, 128, 600}) {
    FakeGpu gpu;
    constexpr int count = 10'000;
    std::vector<Row> rows(count);
    const auto nth = [](int i) { return static_cast<std::size_t>(i * 7919L % count); };
    for (int i = 0; i != count; ++i) rows[nth(i)] = {length, gpu.put(sequence(i, length))};
    const auto copy = gpu.download(gpu.put(rows), count);
    for (int i = 0; i != count; ++i) {
      const int* const values = roots_of<Row>(copy)[nth(i)].values;
      ASSERT_EQ(std::vector(values, values + length), sequence(i, length));
      if (length == 128 && i != 0) {
        ASSERT_EQ(roots_of<Row>(copy)[nth(i - 1)].values + length, values);
      }
    }
    // On several threads their number varies by chance, so trips are counted on one.
    gpu.trips = 0;
    gpu.download(gpu.put(rows), count, {}, 1);
    EXPECT_LT(gpu.trips, std::size_t{count} / 10);
    EXPECT_EQ(gpu.reads_outside_blocks, 0U);
  }
}

TEST(Fetching, AFewAllocationsAmongManyCostLittle) {
  FakeGpu gpu;
  const std::vector<Row> all = make_rows(20'000, [&](const auto& values) { return gpu.put(values); });
  std::vector<Row> few;
  for (std::size_t i = 0; i != all.size(); i += 1000) few.push_back(all[i]);
  EXPECT_EQ(roots_of<Row>(gpu.download(gpu.put(few), few.size()))[19].values[0], 19'000);
  EXPECT_LT(gpu.questions, 1000U);
}

TEST(Fetching, HeapArraysComeInBulkWithNoByteToSpare) {
  FakeGpu gpu;
  std::vector<Csr> matrices;
  for (int i = 0; i != 5000; ++i) {
    matrices.push_back({1, gpu.put_in_heap(std::vector{0, 1 + (i % 5)}), gpu.put_in_heap(sequence(i, 1 + (i % 5)))});
  }
  const auto copy = gpu.download(gpu.put_in_heap(matrices), matrices.size());
  for (int i = 0; i != 5000; ++i) ASSERT_EQ(roots_of<Csr>(copy)[i].columns[i % 5], i + (i % 5));
  EXPECT_LT(gpu.trips, 500U);
  EXPECT_EQ(gpu.reads_outside_blocks, 0U);
}

TEST(Fetching, ALongChainInTheHeapComesByPages) {
  FakeGpu gpu;
  Node* head = nullptr;
  for (int i = 0; i != 50'000; ++i) head = gpu.put_in_heap(std::vector{Node{i, head, nullptr}});
  const auto copy = gpu.download(head, 1);
  int expected = 50'000;
  for (const Node* node = roots_of<Node>(copy); node != nullptr; node = node->next) ASSERT_EQ(node->value, --expected);
  EXPECT_EQ(expected, 0);
  EXPECT_LT(gpu.trips, 5000U);
}

TEST(Fetching, ALittleOfALargeAllocationCostsLittle) {
  FakeGpu gpu;
  int* const pool = gpu.put(sequence(0, 2'000'000));
  const auto copy = gpu.download(gpu.put(std::vector<Row>{{3, pool + 16'383}, {2, pool + 1'999'998}}), 2);
  EXPECT_EQ(roots_of<Row>(copy)[0].values[2], 16'385);
  EXPECT_EQ(roots_of<Row>(copy)[1].values[1], 1'999'999);
  EXPECT_LT(gpu.bytes_fetched, 200'000U);
  EXPECT_LT(copy->bytes->bytes(), 2000U);
  EXPECT_EQ(gpu.reads_outside_blocks, 0U);
}

TEST(Fetching, ScatteredArraysOfALargePoolTakeMemoryInProportion) {
  constexpr std::size_t mebibyte = std::size_t{1} << 20;
  constexpr std::size_t count = 1000;
  // With the shorter step each mebibyte is wanted often enough to tempt fetching all of it.
  for (const std::size_t step : {2 * mebibyte, mebibyte / 4}) {
    FakeGpu gpu;
    const address pool = gpu.reserve(count * step);
    std::vector<Row> rows;
    for (std::size_t i = 0; i != count; ++i) rows.push_back({64, reinterpret_cast<int*>(pool + (i * step))});
    Row* const on_device = gpu.put(rows);
    const test::PeakMemory peak;
    const auto copy = gpu.download(on_device, count, {}, 1);
    EXPECT_EQ(roots_of<Row>(copy)[count - 1].values[63], 0);
    EXPECT_LT(gpu.bytes_fetched, 48 * mebibyte);
    EXPECT_LT(peak.growth(), 160 * mebibyte);
  }
}

TEST(Fetching, ADenselyUsedPoolComesInLongPieces) {
  constexpr std::size_t count = 32768;
  constexpr std::size_t step = 2048;
  for (const std::size_t stride : {std::size_t{1}, std::size_t{7919}}) {
    FakeGpu gpu;
    const address pool = gpu.reserve(count * step);
    std::vector<Row> rows;
    for (std::size_t i = 0; i != count; ++i)
      rows.push_back({500, reinterpret_cast<int*>(pool + (i * stride % count * step))});
    EXPECT_EQ(roots_of<Row>(gpu.download(gpu.put(rows), count))[count - 1].values[499], 0);
    EXPECT_LT(gpu.trips, count / 16);
  }
}

TEST(Fetching, AnAllocationThatIsMostlyReachedIsFetchedOnceAndNotCopiedAgain) {
  constexpr int count = 80'000;
  FakeGpu gpu;
  Node* const nodes = gpu.put(std::vector<Node>(count));
  const auto nth = [&](int i) { return nodes + (i * 7919L % count); };
  for (int i = 0; i != count; ++i) gpu.at(nth(i)) = {i, nth(i + 1), nth(i + count - 1)};

  const auto copy = gpu.download(nodes, 1, {address_of(nodes), address_of(nodes + count)});
  const Node* node = roots_of<Node>(copy);
  for (int i = 0; i != count; ++i, node = node->next) ASSERT_TRUE(node->value == i && node->next->previous == node);
  EXPECT_EQ(node, copy->root);
  EXPECT_EQ(gpu.bytes_fetched, count * sizeof(Node));
  EXPECT_EQ(address_of(copy->root) % page_size, address_of(nodes) % page_size);
}

TEST(Fetching, StringsAreMeasuredInEachKindOfMemory) {
  FakeGpu gpu;
  const auto text = [](std::size_t length) {
    std::vector<char> characters(length, 'x');
    characters.push_back('\0');
    return characters;
  };
  const std::vector<Named> names = {{gpu.put(text(5))}, {gpu.put(text(3'000'000))}, {gpu.put_in_heap(text(20))}};
  const auto copy = gpu.download(gpu.put(names), 3);
  EXPECT_EQ(std::strlen(roots_of<Named>(copy)[0].name), 5U);
  EXPECT_EQ(std::strlen(roots_of<Named>(copy)[1].name), 3'000'000U);
  EXPECT_EQ(std::strlen(roots_of<Named>(copy)[2].name), 20U);
  EXPECT_EQ(gpu.reads_outside_blocks, 0U);

  Named* const endless = gpu.put(std::vector<Named>{{gpu.put(std::vector<char>(512, 'x'))}});
  EXPECT_TRUE(throws(errc::bad_count, [&] { return gpu.download(endless, 1); }, {"no last element", "Named[0]"}));
}

TEST(Fetching, RangesMayShareAMember) {
  // Which way the mixed addresses compare depends on where the allocation is, so try one on each side of the host's.
  FakeGpu gpu;
  for (int* const values : {gpu.put(sequence(0, 10)), gpu.put_in_heap(sequence(0, 10))}) {
    const auto copy = gpu.download(gpu.put(std::vector<Split>{{values, values + 4, values + 10}}), 1);
    const Split& split = *roots_of<Split>(copy);
    EXPECT_EQ(split.middle - split.begin, 4);
    EXPECT_EQ(std::vector(split.begin, split.end), sequence(0, 10));
  }
}

/// Someone else's class, with two arrays that meet.
class Halves {
 public:
  Halves(int* begin, int* middle, int* end, bool back_first) : bounds_{begin, middle, end}, back_first_(back_first) {}

  [[nodiscard]] std::span<int> half(std::size_t i) const { return {bounds_.at(i), bounds_.at(i + 1)}; }

  friend void describe(members& m, const Halves& x) {
    for (const bool back : {x.back_first_, !x.back_first_}) {
      const std::span<int> half = x.half(back ? 1 : 0);
      m.hidden(x, half.data(), half.size());
    }
  }

 private:
  std::array<int*, 3> bounds_;
  bool back_first_;
};

TEST(Fetching, HiddenArraysOfOneOwnerMayTouch) {
  constexpr int length = device_map::block_size / sizeof(int);
  FakeGpu gpu;
  int* const in_two_allocations = gpu.put(sequence(0, length));
  gpu.put(sequence(length, length));
  for (int* const first : {in_two_allocations, gpu.put(sequence(0, 2 * length))}) {
    for (const bool back_first : {false, true}) {
      const Halves owner(first, first + length, first + length + length, back_first);
      const auto copy = gpu.download(gpu.put(std::vector{owner}), 1);
      EXPECT_TRUE(std::ranges::equal(roots_of<Halves>(copy)->half(0), sequence(0, length)));
      EXPECT_TRUE(std::ranges::equal(roots_of<Halves>(copy)->half(1), sequence(length, length)));
    }
  }
}

TEST(Fetching, ACountMayNotRunIntoTheNextAllocation) {
  FakeGpu gpu;
  std::vector<Row> rows = {{128, gpu.put(sequence(0, 128))}, {128, gpu.put(sequence(0, 128))}};
  ASSERT_EQ(rows[0].values + 128, rows[1].values);
  EXPECT_EQ(roots_of<Row>(gpu.download(gpu.put(rows), 2))[1].values[127], 127);
  rows[0].count = 129;
  EXPECT_TRUE(throws(errc::bad_count, [&] { return gpu.download(gpu.put(rows), 2); }, {"Row[0]", "after 512 bytes"}));
}

struct Left {
  virtual ~Left() = default;
  [[nodiscard]] virtual int left() const = 0;
};

struct Right {
  virtual ~Right() = default;
  [[nodiscard]] virtual int right() const = 0;
};

struct Both final : Left, Right {
  [[nodiscard]] int left() const override { return value; }
  [[nodiscard]] int right() const override { return -value; }
  int value = 0;
};

void describe(members& /*m*/, const Both& /*both*/) {}

}  // namespace
}  // namespace ferry::detail::downloading

template <>
struct ferry::derived<ferry::detail::downloading::Right> : ferry::types<ferry::detail::downloading::Both> {};

namespace ferry::detail::downloading {
namespace {

TEST(Fetching, ObjectsBuiltOnTheDeviceGetTheHostsVtables) {
  static const std::vector<address> on_device = {0xA010, 0xA040, 7};
  const auto build_on_device = [](void* bytes) {
    std::memcpy(bytes, on_device.data(), sizeof(Both));
    return prototype_maker::outcome{};
  };
  const auto build_on_host = []() -> const void* {
    static const Both prototype;
    return &prototype;
  };
  const prototype_maker maker(typeid(Both), &this_unit, build_on_device, build_on_host);

  FakeGpu gpu;
  address* const object = gpu.put_in_heap(on_device);
  const auto copy = gpu.download(reinterpret_cast<Right*>(object + 1), 1);
  EXPECT_EQ(roots_of<Right>(copy)->right(), -7);
  EXPECT_EQ(dynamic_cast<const Left*>(roots_of<Right>(copy))->left(), 7);

  gpu.at(object + 1) = 0xB000;
  EXPECT_TRUE(throws(errc::unknown_type, [&] { return gpu.download(reinterpret_cast<Right*>(object + 1), 1); }));
}

}  // namespace
}  // namespace ferry::detail::downloading
