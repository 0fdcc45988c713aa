// `download` with descriptions that are awkward to run anywhere but on the original.

#include <gtest/gtest.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "download/awkward_structures.hpp"
#include "download/structures.hpp"
#include "support/targets.hpp"

using ferry::errc;
using ferry::test::throws;

namespace {

FERRY_SUITE(DownloadDescriptions);

/// A `Trailing<long>` whose elements count up from 100.
class Record {
 public:
  explicit Record(long count) : words_(static_cast<std::size_t>(count) + 2) {
    std::iota(words_.begin() + 2, words_.end(), 100);
    *get() = {count, count != 0 ? get()->elements() + (count / 2) : nullptr};
  }

  Trailing<long>* get() { return reinterpret_cast<Trailing<long>*>(words_.data()); }

 private:
  std::vector<long> words_;
};

void expect_record(const Trailing<long>& record, long count) {
  ASSERT_EQ(record.count, count);
  for (long i = 0; i != count; ++i) ASSERT_EQ(record.elements()[i], 100 + i);
  EXPECT_EQ(record.cursor, count != 0 ? record.elements() + (count / 2) : nullptr);
}

struct Records {
  Trailing<long>* one;
  Trailing<long>** many;
  int count;
};

void describe(ferry::members& m, const Records& r) {
  m.object(r.one);
  m.objects(r.many, r.count);
}

TEST_P(DownloadDescriptions, ATrailingArrayComesWhole) {
  Record root(50'000);
  expect_record(*ferry::download(ferry::upload(*root.get(), settings())).get(), 50'000);

  std::vector<Record> records;
  std::vector<Trailing<long>*> pointers;
  for (long i = 0; i != 300; ++i) pointers.push_back(records.emplace_back(i * 37 % 211).get());
  const Records all{root.get(), pointers.data(), 300};
  const auto copy = ferry::download(ferry::upload(all, settings()));
  expect_record(*copy->one, 50'000);
  for (long i = 0; i != 300; ++i) expect_record(*copy->many[i], i * 37 % 211);
}

TEST_P(DownloadDescriptions, ATrailingArrayThatRunsOutOfMemoryIsAnError) {
  Record record(4);
  const auto gpu = ferry::upload(*record.get(), settings());
  poke(&gpu.get()->count, 1'000'000);
  EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::download(gpu); }, {"Trailing<long>[0]"}));
}

TEST_P(DownloadDescriptions, AnEachMayUseItsElementsAddress) {
  ferry::test::shrink_blocks();
  std::vector<int> samples(5000);
  std::iota(samples.begin(), samples.end(), 0);
  std::vector<int> lengths;
  std::vector<Channel> channels;
  for (std::size_t i = 0; i != 100; ++i) {
    lengths.push_back(static_cast<int>(1 + (i % 40)));
    channels.push_back({&samples[50 * i]});
  }
  const Recording recording{100, lengths.data(), channels.data()};
  const auto copy = ferry::download(ferry::upload(recording, settings(3)));
  for (int i = 0; i != 100; ++i) ASSERT_EQ(copy->channels[i].samples[i % 40], (50 * i) + (i % 40));
}

TEST_P(DownloadDescriptions, ALengthMayBeInAnotherElement) {
  std::vector<int> values(100, 7);
  Column model{nullptr, 100, nullptr};
  const Column column{&model, 0, values.data()};
  const auto gpu = ferry::upload(column, settings());
  EXPECT_EQ(ferry::download(gpu)->values[99], 7);
}

TEST_P(DownloadDescriptions, AReadThroughAWildPointerIsAnErrorWithAPath) {
  int length = 0;
  std::vector<Row> rows(9, {1, &length});
  const auto gpu = ferry::upload(rows, settings());
  poke(&gpu.get()[6].values, reinterpret_cast<int*>(0x100));
  const auto hasty = [](ferry::members& m, const Row& row, std::size_t i) {
    m.array(row.values, i == 6 ? *row.values : 1);
  };
  EXPECT_TRUE(throws(errc::bad_pointer, [&] { return ferry::download(gpu, hasty); }, {"read through", "at Row[6]"}));
}

struct Drain {
  Queue* queues;

  FERRY_HOST_DEVICE void operator()(std::size_t i) const { queues[i].begin = queues[i].cursor = queues[i].end; }
};

TEST_P(DownloadDescriptions, AnEmptyRangeAndItsLinkStayEqual) {
  // The second ends where the third, which stays, begins.
  std::vector<int> apart(4);
  std::vector<int> joined = {1, 2, 3, 4};
  int* const j = joined.data();
  std::vector<Queue> queues = {{apart.data(), apart.data() + 4, apart.data()}, {j, j + 2, j}, {j + 2, j + 4, j + 2}};
  const auto gpu = ferry::upload(queues, settings());
  launch(2, Drain{gpu.get()});
  const auto copy = ferry::download(gpu);
  for (const Queue& drained : {copy[0], copy[1]}) {
    EXPECT_EQ(drained.begin, drained.end);
    EXPECT_EQ(drained.cursor, drained.end);
  }
  EXPECT_EQ(copy[2].cursor, copy[2].begin);
  EXPECT_EQ(*copy[2].cursor, 3);
}

void follow(ferry::members& m, const Node& node) {
  m.object(node.next, follow);
  m.link(node.previous);
}

TEST_P(DownloadDescriptions, ARecursiveEachIsAnError) {
  for (const std::size_t count : {2U, 200'000U}) {
    std::vector<Node> nodes(count);
    for (std::size_t i = 0; i + 1 != count; ++i) nodes[i].next = &nodes[i + 1];
    if (count == 2) nodes[1].next = nodes.data();
    const auto gpu = ferry::upload(nodes.front(), settings());
    EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::download(gpu, &follow); }, {"m.object(p) alone"}));
  }
}

TEST_P(DownloadDescriptions, PathsAreRightInOneBlockAndUnderASharedEach) {
  int value = 0;
  std::vector<Row> block(30, {1, &value});
  std::vector<Table> tables;
  for (std::size_t i = 0; i != 10; ++i) tables.push_back({3, &block[3 * i]});
  const auto gpu = ferry::upload(tables, settings());

  const auto fifth_is_wrong = [](ferry::members& m, const Table& table, std::size_t i) {
    m.array(table.rows, 4, [&](ferry::members& each, const Row& row) { each.array(row.values, i == 5 ? -1 : 1); });
  };
  EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::download(gpu.get(), 6, fifth_is_wrong, settings()); },
                     {"at Table[5] > Row[0]\n"}));
  poke(&peek(gpu.get() + 9).rows[1].count, -1);
  EXPECT_TRUE(throws(errc::bad_count, [&] { return ferry::download(gpu); }, {"at Table[9] > Row[1]\n"}));
}

std::atomic<std::size_t> elements_tested = 0;

struct Suffix {
  const int* values;
};

void describe(ferry::members& m, const Suffix& s) {
  m.until(s.values, [](int value) {
    ++elements_tested;
    return value == 0;
  });
}

TEST_P(DownloadDescriptions, SuffixesOfSharedTextsAreReadOnceInAnyOrder) {
  constexpr std::size_t length = 40'000;
  std::vector<std::vector<int>> texts(2, std::vector<int>(length, 1));
  for (std::vector<int>& text : texts) text.back() = 0;
  for (const std::size_t stride : {std::size_t{1}, length - 1, std::size_t{7919}}) {
    std::vector<Suffix> suffixes;
    for (std::size_t i = 0; i != length; ++i) suffixes.push_back({&texts[i % 2][(i + 1) * stride % length]});
    const auto gpu = ferry::upload(suffixes, settings(2));
    elements_tested = 0;
    const auto copy = ferry::download(gpu);
    EXPECT_TRUE(ferry::audit(suffixes, settings(2)).empty());
    EXPECT_LT(elements_tested, length * length / 20);
    for (std::size_t i = 0; i != length; ++i) ASSERT_EQ(copy[i].values[length - 1 - ((i + 1) * stride % length)], 0);
  }
}

std::atomic<std::size_t> forks_described = 0;

struct Fork {
  Fork* left;
  Fork* right;
};

void describe(ferry::members& m, const Fork& f) {
  m.object(f.left);
  m.object(f.right);
}

void take_both_ways(ferry::members& m, const Fork& f) {
  ++forks_described;
  m.object(f.left, take_both_ways);
  m.object(f.right, take_both_ways);
}

TEST_P(DownloadDescriptions, AnEachThatCapturesNothingIsNotRunForEveryWayToAnElement) {
  std::vector<Fork> ladder(22);
  for (std::size_t i = 0; i + 1 != ladder.size(); ++i) ladder[i] = {&ladder[i + 1], &ladder[i + 1]};
  const auto gpu = ferry::upload(ladder.front(), settings());
  forks_described = 0;
  EXPECT_NE(ferry::download(gpu, &take_both_ways)->right->right->left->left->left->right, nullptr);
  EXPECT_TRUE(ferry::audit(ladder.front(), &take_both_ways, settings()).empty());
  EXPECT_LT(forks_described, 10'000U);
}

/// Counts how often a row's length is asked for.
struct Width {
  static inline std::atomic<std::size_t> uses = 0;

  int operator+() const {
    ++uses;
    return 1;
  }
  explicit operator std::ptrdiff_t() const { return 1; }
};

struct Window {
  int** rows;
  int count;
};

void describe(ferry::members& m, const Window& w) { m.rows(w.rows, w.count, Width{}); }

TEST_P(DownloadDescriptions, SlidingWindowsOfRowsCostWhatIsNew) {
  constexpr std::size_t count = 400;
  std::vector<int> values(4 * count);
  std::iota(values.begin(), values.end(), 0);
  std::vector<int*> table;
  for (int& value : values) table.push_back(&value);
  std::vector<Window> windows;
  for (std::size_t i = 0; i != count; ++i) windows.push_back({&table[(i % 2 * 2 * count) + i], count});
  const auto gpu = ferry::upload(windows, settings(1));
  Width::uses = 0;
  const auto copy = ferry::download(gpu);
  EXPECT_LT(Width::uses, 4 * table.size());
  for (std::size_t i = 0; i != count; ++i) ASSERT_EQ(*copy[i].rows[count - 1], *windows[i].rows[count - 1]);
}

}  // namespace
