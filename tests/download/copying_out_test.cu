// What is copied out of a snapshot is an ordinary value, which may outlive it.

#include <gtest/gtest.h>

#include <cstddef>
#include <map>
#include <memory>
#include <memory_resource>
#include <string>
#include <unordered_map>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/targets.hpp"

namespace {

FERRY_SUITE(CopyingOut);

struct Pair {
  int first;
  std::vector<int> rest;
};

struct Owners {
  std::vector<std::shared_ptr<Pair>> pairs;
  std::map<int, std::shared_ptr<int>> by_key;
  std::shared_ptr<int> alias;
  std::weak_ptr<Pair> watcher;
  std::weak_ptr<int> expired;
};

Owners make_owners() {
  const auto pair = std::make_shared<Pair>(Pair{7, {1, 2, 3}});
  return {{pair, nullptr}, {{4, std::make_shared<int>(5)}}, {pair, &pair->rest[1]}, pair, std::make_shared<int>(0)};
}

TEST_P(CopyingOut, SmartPointersKeepTheSnapshotsMemoryAliveAndThenFreeIt) {
  const Owners given = make_owners();
  Owners kept = *ferry::download(ferry::upload(given, settings())).get();
  EXPECT_EQ(kept.pairs[0]->rest, (std::vector{1, 2, 3}));
  EXPECT_EQ(kept.pairs[1].use_count(), 0);
  EXPECT_EQ(*kept.by_key.at(4), 5);
  EXPECT_EQ(kept.alias.get(), &kept.pairs[0]->rest[1]);
  EXPECT_EQ(kept.alias.use_count(), 3);
  EXPECT_EQ(kept.watcher.lock(), kept.pairs[0]);
  EXPECT_TRUE(kept.expired.expired());
  EXPECT_EQ(given.pairs[0].use_count(), 2);

  kept.pairs.clear();
  kept.by_key.clear();
  EXPECT_EQ(kept.watcher.lock()->first, 7);
  kept.alias.reset();
  EXPECT_TRUE(kept.watcher.expired());
}

TEST_P(CopyingOut, AWeakPointerLastsAsLongAsTheSnapshot) {
  const Owners given = make_owners();
  auto copy = ferry::download(ferry::upload(given, settings()));
  const std::weak_ptr<Pair> watcher = copy->watcher;
  EXPECT_EQ(watcher.lock(), copy->pairs[0]);
  copy = {};
  EXPECT_TRUE(watcher.expired());
}

struct SharedArray {
  std::shared_ptr<int[]> values;
  int count;
};

void describe(ferry::members& m, const SharedArray& a) { m.hidden(a.values, a.values.get(), a.count); }

TEST_P(CopyingOut, AHiddenSharedArrayDoesNotCountTowardsTheOriginal) {
  const SharedArray given{std::shared_ptr<int[]>(new int[3]{4, 5, 6}), 3};
  const SharedArray kept = *ferry::download(ferry::upload(given, settings())).get();
  EXPECT_EQ(kept.values[2], 6);
  EXPECT_EQ(kept.values.use_count(), 1);
  EXPECT_EQ(given.values.use_count(), 1);
}

struct Label {
  long id = 0;
};

struct SelfAware : Label, std::enable_shared_from_this<SelfAware> {
  std::vector<int> values = {1, 2};
};

void describe(ferry::members& m, const SelfAware& s) { m.member(s.values); }

TEST_P(CopyingOut, SharedFromThisGivesTheSnapshotsObject) {
  std::vector<std::shared_ptr<SelfAware>> given = {std::make_shared<SelfAware>(), std::make_shared<SelfAware>()};
  EXPECT_TRUE(ferry::audit(given, settings()).empty());
  auto gpu = ferry::upload(given, settings());
  gpu.pull();
  EXPECT_EQ(given[1]->shared_from_this(), given[1]);

  auto copy = ferry::download(gpu);
  const std::shared_ptr<SelfAware> kept = copy[1]->shared_from_this();
  EXPECT_EQ(kept, copy[1]);
  copy = {};
  EXPECT_EQ(kept->values[1], 2);
}

struct Pooled {
  std::pmr::vector<std::pmr::string> words;
  std::pmr::map<int, int> ordered;
  std::pmr::unordered_map<int, int> hashed;
};

TEST_P(CopyingOut, PmrAllocatorsCanAllocate) {
  std::pmr::monotonic_buffer_resource pool;
  Pooled given{decltype(Pooled::words)(&pool), decltype(Pooled::ordered)(&pool), decltype(Pooled::hashed)(&pool)};
  given.words.emplace_back(40, 'x');
  given.ordered[1] = given.hashed[2] = 3;
  const auto copy = ferry::download(ferry::upload(given, settings()));
  const Pooled kept{{copy->words, copy->words.get_allocator()},
                    {copy->ordered, copy->ordered.get_allocator()},
                    {copy->hashed, copy->hashed.get_allocator()}};
  EXPECT_EQ(kept.words, given.words);
  EXPECT_EQ(kept.ordered, given.ordered);
  EXPECT_EQ(kept.hashed, given.hashed);
  EXPECT_EQ(copy->words[0].get_allocator().resource(), std::pmr::new_delete_resource());
}

TEST_P(CopyingOut, HashMapsOfEveryShapeCanGrow) {
  std::vector<std::unordered_map<int, int>> given(4);
  given[1][1] = 1;
  for (int i = 0; i != 100; ++i) given[2][i] = given[3][i] = i;
  given[3].clear();
  auto copy = ferry::download(ferry::upload(given, settings()));
  std::vector<std::unordered_map<int, int>> kept(copy.begin(), copy.end());
  copy = {};
  for (std::size_t i = 0; i != given.size(); ++i) {
    for (int key = 50; key != 500; ++key) kept[i][key] = given[i][key] = -key;
  }
  EXPECT_EQ(kept, given);
}

}  // namespace
