// `ferry::audit` with threads, signals, locks, recursion, and memory that can be only read or only written.

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/population.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::GuardedPages;
using ferry::test::Slice;
using ferry::test::wild;

FERRY_SUITE(AuditHardCases);

std::string text_of(const ferry::findings& found) {
  std::ostringstream text;
  text << found;
  return text.str();
}

testing::AssertionResult is_one(const ferry::findings& found, errc code, const std::string& phrase) {
  if (found.size() == 1 && found[0].code == code && found[0].text.find(phrase) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << found;
}

struct Locked {
  static inline std::mutex mutex;
  int* length;
  int* values;
};

void describe(ferry::members& m, const Locked& l) {
  const std::scoped_lock lock(Locked::mutex);
  m.array(l.values, *l.length);
  m.array(l.length, 1);
}

TEST_P(AuditHardCases, AWildReadLeavesNoLockHeldEvenWithSignalsBlocked) {
  ferry::test::shrink_blocks();
  int one = 1;
  std::vector<Locked> host(200, {&one, &one});
  host[150].length = host[199].length = wild<int>();
  std::jthread([&] {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    const ferry::findings found = ferry::audit(host, settings(4));
    ASSERT_EQ(found.size(), 2U) << found;
    EXPECT_EQ(found[1].path, "Locked[199]");
    pthread_sigmask(SIG_BLOCK, nullptr, &signals);
    EXPECT_EQ(sigismember(&signals, SIGSEGV), 1);
  }).join();
}

TEST_P(AuditHardCases, WhatIsPulledMustBeWritable) {
  const GuardedPages pages;
  pages.protect(PROT_READ);
  Slice<int> numbers{pages.first<int>(), 4};
  Slice<const int> constants{pages.first<int>(), 4};
  Slice<Node> holders{pages.first<Node>(), 2};
  const auto as_input = [](ferry::members& m, const Slice<int>& s) { m.input(s.data, s.count); };
  const auto as_output = [](ferry::members& m, const Slice<int>& s) { m.output(s.data, s.count); };
  EXPECT_TRUE(is_one(ferry::audit(numbers, settings()), errc::bad_pointer, "m.input"));
  EXPECT_TRUE(is_one(ferry::audit(holders, settings()), errc::bad_pointer, "read-only"));
  EXPECT_TRUE(is_one(ferry::audit(pages.first<int>(), 4, settings()), errc::bad_pointer, "const"));
  EXPECT_TRUE(is_one(ferry::audit(numbers, as_output, settings()), errc::bad_pointer, "m.output"));
  EXPECT_TRUE(ferry::audit(numbers, as_input, settings()).empty());
  EXPECT_TRUE(ferry::audit(constants, settings()).empty());
  EXPECT_TRUE(ferry::audit(std::as_const(numbers), settings()).empty());
  pages.protect(PROT_WRITE);
  EXPECT_TRUE(ferry::audit(numbers, as_output, settings()).empty());
}

struct Queue {
  int* begin;
  int* end;
  int* cursor;
};

void describe(ferry::members& m, const Queue& q) {
  m.link(q.cursor);
  m.range(q.begin, q.end);
}

TEST_P(AuditHardCases, ALinkToAnEmptyArrayIsNoFinding) {
  std::vector<int> room(4);
  int* const p = room.data();
  std::vector<Queue> queues = {{p, p, p}, {p + 1, p + 1, p + 2}};
  EXPECT_TRUE(is_one(ferry::audit(queues, settings()), errc::bad_link, "at Queue[1]"));
}

struct Fork {
  Fork* branches;
  int count;
};

void follow(ferry::members& m, const Fork& f) { m.array(f.branches, f.count, follow); }

TEST_P(AuditHardCases, ARecursiveEachIsOneFinding) {
  std::vector<Fork> cycle(1000);
  std::ranges::fill(cycle, Fork{cycle.data(), 1000});
  EXPECT_TRUE(is_one(ferry::audit(cycle, &follow, settings(3)), errc::bad_count, "m.object(p) alone"));
  std::vector<Fork> chain(200'000);
  for (std::size_t i = 0; i + 1 != chain.size(); ++i) chain[i] = {&chain[i + 1], 1};
  EXPECT_TRUE(is_one(ferry::audit(chain.front(), &follow, settings()), errc::bad_count, "m.object(p) alone"));
  EXPECT_TRUE(ferry::audit(chain[chain.size() - 40], &follow, settings()).empty());
}

struct View {
  Node* nodes;
  int count;
  char* bytes;
  int* link;
};

void describe(ferry::members& m, const View& v) {
  m.array(v.nodes, v.count);
  m.array(v.bytes, 1);
  m.link(v.link);
}

TEST_P(AuditHardCases, EachLoneMistakeIsFoundAlikeAtEveryThreadCount) {
  ferry::test::shrink_blocks();
  Item item{};
  int outside[4] = {};
  std::vector<Node> block(900, {0, 1, &item});
  std::vector<View> views;
  for (std::size_t i = 0; i != 300; ++i) views.push_back({&block[3 * i], 3, nullptr, &block[i].id});
  const auto expect_only = [&](auto& member, auto wrong, errc code, const std::string& phrase) {
    const auto right = std::exchange(member, wrong);
    const ferry::findings alone = ferry::audit(views, settings(1));
    EXPECT_TRUE(is_one(alone, code, phrase));
    for (const int threads : {2, 7}) EXPECT_EQ(text_of(ferry::audit(views, settings(threads))), text_of(alone));
    member = right;
  };
  EXPECT_TRUE(ferry::audit(views, settings(7)).empty());
  expect_only(block[898].item_count, -1, errc::bad_count, "at View[299] > Node[1]\n");
  expect_only(block[500].items, wild<Item>(), errc::bad_pointer, "at View[166] > Node[2]\n");
  expect_only(views[200].link, outside + 2, errc::bad_link, "at View[200]\n");
  expect_only(views[250].bytes, reinterpret_cast<char*>(&block[7].items) + 3, errc::bad_pointer, "sees no pointer");
}

TEST_P(AuditHardCases, ASoundStructureIsDescribedOnceOnSeveralThreads) {
  std::vector<Node> nodes(100'000);
  std::mutex mutex;
  std::set<std::thread::id> threads;
  std::atomic<std::size_t> descriptions = 0;
  std::atomic<bool> joined = false;
  const auto each = [&](ferry::members& /*m*/, const Node& /*node*/, std::size_t i) {
    ++descriptions;
    {
      const std::scoped_lock lock(mutex);
      threads.insert(std::this_thread::get_id());
      joined = threads.size() > 1;
    }
    while (i == 10'000 && !joined) std::this_thread::yield();
  };
  EXPECT_TRUE(ferry::audit(nodes, each, settings(2)).empty());
  EXPECT_EQ(descriptions, nodes.size());
  EXPECT_EQ(threads.size(), 2U);
}

std::atomic<std::size_t> characters_tested = 0;

TEST_P(AuditHardCases, SuffixesOfAnEndlessTextAreReadOnce) {
  constexpr std::size_t length = 20'000;
  const GuardedPages text(length);
  std::fill(text.first<char>(), text.last<char>(0), 'x');
  std::vector<const char*> suffixes;
  for (std::size_t i = 0; i != length; ++i) suffixes.push_back(text.last<char>(1 + (i * 7919 % length)));
  const auto is_last = [](char c) {
    ++characters_tested;
    return c == '\0';
  };
  characters_tested = 0;
  const auto each = [&](ferry::members& m, const char* const& suffix) { m.until(suffix, is_last); };
  EXPECT_EQ(ferry::audit(suffixes, each, settings()).omitted(), length - 5);
  EXPECT_LT(characters_tested, 100 * length);
}

}  // namespace
