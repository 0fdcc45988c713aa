// On a GPU, descriptions run on copies of their elements. This is what those must hold, with no GPU needed.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "download/awkward_structures.hpp"
#include "download/fake_gpu.hpp"
#include "download/structures.hpp"
#include "support/targets.hpp"

namespace ferry::detail::downloading {
namespace {

using test::throws;

template <class T>
const T& root_of_copy(const std::unique_ptr<snapshot_memory>& copy) {
  return *static_cast<const T*>(copy->root);
}

template <class T>
T* put(FakeGpu& gpu, bool in_heap, const std::vector<T>& values) {
  return in_heap ? gpu.put_in_heap(values) : gpu.put(values);
}

struct Handle {
  Trailing<long>* head;
};

void describe(members& m, const Handle& p) { m.object(p.head); }

TEST(Copies, HoldTrailingArraysAndThePointersIntoThem) {
  for (const bool in_heap : {false, true}) {
    FakeGpu gpu;
    std::vector<Handle> pointers;
    for (long i = 0; i != 200; ++i) {
      const long count = 1 + (i * 37 % 211);
      const std::vector<long> words(static_cast<std::size_t>(count) + 2, i);
      long* const device = put(gpu, in_heap, words);
      gpu.at(device) = count;
      gpu.at(device + 1) = static_cast<long>(address_of(device + 2 + count));
      pointers.push_back({reinterpret_cast<Trailing<long>*>(device)});
    }
    const auto copy = gpu.download(gpu.put(pointers), pointers.size());
    for (long i = 0; i != 200; ++i) {
      const Trailing<long>& record = *(&root_of_copy<Handle>(copy))[i].head;
      ASSERT_EQ(record.cursor, record.elements() + record.count);
      ASSERT_EQ(std::vector(record.elements(), record.cursor), std::vector(static_cast<std::size_t>(record.count), i));
    }
    EXPECT_EQ(gpu.reads_outside_blocks, 0U);
  }
}

/// A name follows it, whose length is also that of its array.
struct Entry {
  int* values;

  [[nodiscard]] const char* name() const { return reinterpret_cast<const char*>(this + 1); }
};

void describe(members& m, const Entry& e) {
  m.hidden(e, e.name(), std::strlen(e.name()) + 1);
  m.array(e.values, std::strlen(e.name()));
}

TEST(Copies, LetADescriptionMeasureAndReadItsTrailingArray) {
  for (const bool in_heap : {false, true}) {
    for (const std::size_t length : {1U, 255U, 256U, 3000U}) {
      FakeGpu gpu;
      std::vector<char> bytes(sizeof(Entry) + length + 1, 'x');
      bytes.back() = '\0';
      store_word(bytes.data(), address_of(gpu.put(std::vector(length, 7))));
      const auto copy = gpu.download(reinterpret_cast<Entry*>(put(gpu, in_heap, bytes)), 1);
      ASSERT_EQ(root_of_copy<Entry>(copy).name(), std::string(length, 'x'));
      EXPECT_EQ(root_of_copy<Entry>(copy).values[length - 1], 7);
    }
  }
}

struct Lane {
  int* values;
};

struct Road {
  Lane* lanes;
  Lane* fast;
  Lane* stop;
};

void describe(members& m, const Road& r) {
  m.link(r.fast);
  m.array(r.lanes, 4,
          [&](members& each, const Lane& lane) { each.array(lane.values, &lane == r.fast ? 9 : r.stop - &lane); });
  m.link(r.stop);
}

TEST(Copies, LetAnEachMeasureFromAnyOfItsParentsPointers) {
  FakeGpu gpu;
  std::vector<Lane> lanes;
  for (const std::size_t length : {4U, 3U, 9U, 1U}) lanes.push_back({gpu.put(std::vector(length, 7))});
  Lane* const first = gpu.put(lanes);
  const auto copy = gpu.download(gpu.put(std::vector{Road{first, first + 2, first + 4}}), 1);
  const Road& road = root_of_copy<Road>(copy);
  EXPECT_EQ(road.fast, road.lanes + 2);
  EXPECT_EQ(road.lanes[0].values[3], 7);
  EXPECT_EQ(road.fast->values[8], 7);
}

address first_step = 0;

std::size_t length_at(const void* step) { return 1 + ((address_of(step) - first_step) / sizeof(int*) % 4); }

struct Step {
  int* values;
};

void describe(members& m, const Step& s) { m.array(s.values, length_at(&s)); }

struct Ladder {
  Lane* rungs;
};

void describe(members& m, const Ladder& l) {
  m.array(l.rungs, 3, [&](members& each, const Lane& rung) { each.array(rung.values, length_at(&rung)); });
}

TEST(Copies, RefuseALengthFromAnyOtherAddress) {
  FakeGpu gpu;
  const auto values = [&] { return gpu.put(std::vector(4, 7)); };
  Step* const steps = gpu.put(std::vector<Step>{{values()}, {values()}, {values()}});
  first_step = address_of(steps);
  EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.download(steps, 3); }, {"Step[0]", "element's address"}));
  Ladder* const ladder = gpu.put(std::vector{Ladder{reinterpret_cast<Lane*>(steps)}});
  EXPECT_TRUE(throws(errc::bad_count, [&] { gpu.download(ladder, 1); }, {"element's address"}));
}

TEST(Copies, ATrailingArrayMayHoldPointers) {
  FakeGpu gpu;
  const Row row{2, gpu.put(std::vector{8, 9})};
  auto* const record = reinterpret_cast<Trailing<Row>*>(gpu.put(std::vector(3, row)));
  gpu.at(record) = {2, nullptr};
  const auto copy = gpu.download(record, 1);
  EXPECT_EQ(root_of_copy<Trailing<Row>>(copy).elements()[1].values[1], 9);
}

TEST(Copies, AreWhereTheParentsPointerSaysDuringAnEach) {
  test::shrink_blocks();
  for (const bool in_heap : {false, true}) {
    FakeGpu gpu;
    std::vector<int> lengths(300);
    std::iota(lengths.begin(), lengths.end(), 1);
    std::vector<Channel> channels;
    for (const int length : lengths)
      channels.push_back({put(gpu, in_heap, std::vector(static_cast<std::size_t>(length), length))});
    const Recording recording{300, put(gpu, in_heap, lengths), put(gpu, in_heap, channels)};
    const auto copy = gpu.download(gpu.put(std::vector(5, recording)), 5);
    for (int i = 0; i != 300; ++i) EXPECT_EQ(root_of_copy<Recording>(copy).channels[i].samples[i], i + 1);
    EXPECT_EQ(gpu.reads_outside_blocks, 0U);
  }
  tuned = {};
}

struct Distant {
  Column* column;
  int* values;
};

void describe(members& m, const Distant& d) {
  m.link(d.column);
  m.array(d.values, d.column->length);
}

TEST(Copies, ShowListedElementsAndNameOtherReads) {
  for (const bool in_heap : {false, true}) {
    FakeGpu gpu;
    int* const values = gpu.put(std::vector(100, 7));
    Column* const model = put(gpu, in_heap, std::vector<Column>{{nullptr, 100, nullptr}});
    Column* const columns = put(gpu, in_heap, std::vector<Column>(9, {model, 0, values}));
    EXPECT_EQ(root_of_copy<Column>(gpu.download(columns, 9)).values[99], 7);
    Distant* const distant = gpu.put(std::vector<Distant>{{columns, values}});
    EXPECT_TRUE(throws(errc::bad_pointer, [&] { return gpu.download(distant, 1); }, {"Distant[0]", "each"}));
  }
}

struct OneBased {
  int* before_first;
};

void describe(members& m, const OneBased& x) { m.hidden(x, x.before_first + 1, 3); }

TEST(Copies, AHiddenArrayThatNoWordPointsIntoIsAnError) {
  FakeGpu gpu;
  OneBased* const root = gpu.put(std::vector<OneBased>{{gpu.put(std::vector(4, 1))}});
  EXPECT_TRUE(throws(errc::bad_pointer, [&] { return gpu.download(root, 1); }, {"OneBased[0]", "m.hidden"}));
}

}  // namespace
}  // namespace ferry::detail::downloading
