// `pull` and `relink` lose nothing: neither what only the host changed, nor what a kernel moved out of the way.

#include <gtest/gtest.h>
#include <pthread.h>

#include <cstddef>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

using ferry::errc;
using ferry::test::Heap;
using ferry::test::shrink_blocks;
using ferry::test::throws;
using ferry::test::wild;

FERRY_SUITE(HostChanges);
FERRY_SUITE(RelinkKeeps);

class Image {
 public:
  Image() : pixels(4) {}

  std::vector<int> pixels;
  std::vector<int> cache;
  std::string title;
  int frame = 0;
};

void describe(ferry::members& m, const Image& i) { m.member(i.pixels); }

TEST_P(HostChanges, AContainerThatWasLeftOutIsNeverPutBack) {
  using Change = void (*)(Image&);
  for (const Change change : {+[](Image& i) { i.cache.assign(1000, 1); },
                              +[](Image& i) {
                                i.cache = {};
                                i.cache.shrink_to_fit();
                              },
                              +[](Image& i) { i.cache.pop_back(); }, +[](Image& i) { i.title = "short"; }}) {
    shrink_blocks();
    std::vector<Image> host(10);
    host[7].cache.resize(3);
    auto gpu = ferry::upload(host, settings(3));
    poke(&gpu.get()[7].frame, 1);
    gpu.pull();
    change(host[7]);
    const Image changed = host[7];
    poke(&gpu.get()[7].frame, 2);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"Image[7]", "m.skip"}));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(ferry::relink); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Image::cache, &Image::title); }));
    EXPECT_EQ(host[7].frame, 1);
    gpu.pull(&Image::frame);
    EXPECT_EQ(host[7].frame, 2);
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
    EXPECT_EQ(host[7].cache, changed.cache);
    EXPECT_EQ(host[7].title, changed.title);

    gpu.push();
    poke(&gpu.get()[7].frame, 3);
    gpu.pull();
    EXPECT_EQ(host[7].frame, 3);
  }
}

class Tally {
 public:
  Tally() : bins(4) {}

  std::vector<int> bins;
  double total = 1;
};

void describe(ferry::members& m, const Tally& t) { m.member(t.bins); }

TEST_P(HostChanges, AnOpaqueClasssNumbersAreStillOverwritten) {
  Tally host;
  auto gpu = ferry::upload(host, settings());
  host.total = 0;
  gpu.pull();
  EXPECT_EQ(host.total, 1);
}

struct Foreign {
  Foreign() : begin(nullptr), end(nullptr), limit(nullptr) {}

  int* begin;
  int* end;
  int* limit;
};

struct State {
  Foreign values;
};

void describe(ferry::members& m, const State& s) { m.hidden(s.values, s.values.begin, s.values.end - s.values.begin); }

TEST_P(HostChanges, AnEmptyForeignVectorKeepsItsCapacity) {
  Heap heap;
  State host;
  const auto reserve = [&](std::size_t count) {
    host.values.begin = host.values.end = heap.zeroed<int>(count);
    host.values.limit = host.values.begin + count;
  };
  reserve(4);
  auto gpu = ferry::upload(host, settings());
  gpu.pull();
  reserve(400);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_EQ(host.values.limit - host.values.begin, 400);
}

struct Guarded {
  std::mutex mutex;
  pthread_mutex_t c_mutex = PTHREAD_MUTEX_INITIALIZER;
  std::vector<int> values = {1};
};

void describe(ferry::members& m, const Guarded& g) { m.member(g.values); }

struct Undescribed {
  std::mutex mutex;
  int value = 0;
};

TEST_P(HostChanges, AnAggregatesLocksAreSkipped) {
  Guarded host;
  std::unique_lock lock(host.mutex);
  pthread_mutex_lock(&host.c_mutex);
  auto gpu = ferry::upload(host, settings());
  pthread_mutex_unlock(&host.c_mutex);
  lock.unlock();
  poke(gpu.device_address(host.values.data()), 2);
  gpu.pull();
  EXPECT_EQ(host.values[0], 2);
  EXPECT_TRUE(lock.try_lock());
  ASSERT_EQ(pthread_mutex_trylock(&host.c_mutex), 0);
  pthread_mutex_unlock(&host.c_mutex);

  Undescribed simple;
  auto other = ferry::upload(simple, settings());
  poke(&other.get()->value, 3);
  const std::scoped_lock held(simple.mutex);
  other.pull();
  EXPECT_EQ(simple.value, 3);
}

class Monitor {
 public:
  Monitor() : values(1) {}

  std::mutex mutex;
  std::vector<int> values;
};

void describe(ferry::members& m, const Monitor& x) { m.member(x.values); }

TEST_P(HostChanges, ALockInAnOpaqueClassIsNeverPutBack) {
  Monitor host;
  std::unique_lock lock(host.mutex);
  auto gpu = ferry::upload(host, settings());
  lock.unlock();
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"lock"}));
  EXPECT_TRUE(lock.try_lock());
}

/// Its initialisers let a derived class use its last four bytes.
struct Numbers {
  double a = 0;
  int b = 0;
};

struct Holder {
  int* unused = nullptr;
  int b = 0;
};

void describe(ferry::members& m, const Holder& h) { m.object(h.unused); }

template <class Base>
struct Extended : Base {
  int host_only = 0;
};

template <class Base>
struct Handle {
  Base* base;

  friend void describe(ferry::members& m, const Handle& h) { m.object(h.base); }
};

TEST_P(HostChanges, ADerivedClasssMemberInItsBasesPaddingIsLeftAlone) {
  const auto check = []<class Base>(Base /*type*/, std::size_t step) {
    static_assert(sizeof(Extended<Base>) == sizeof(Base));
    std::vector<Extended<Base>> objects(8);
    std::vector<Handle<Base>> host;
    for (std::size_t i = 0; i < objects.size(); i += step) host.push_back({&objects[i]});
    auto gpu = ferry::upload(host, settings());
    for (int call = 1; call != 4; ++call) {
      for (auto& object : objects) object.host_only = call;
      poke(gpu.device_address(&objects[2].b), call);
      if (call == 1) gpu.pull();
      if (call == 2) gpu.pull(&Handle<Base>::base);
      if (call == 3) {
        poke(gpu.get(), peek(gpu.get() + 1));
        gpu.pull(ferry::relink);
      }
      EXPECT_EQ(objects[2].b, call);
      for (const auto& object : objects) EXPECT_EQ(object.host_only, call);
    }
  };
  for (const std::size_t step : {1U, 2U}) {
    check(Numbers{}, step);
    check(Holder{}, step);
  }
}

struct Task {
  int result;
  int* notes;
  Task* next;
};

void describe(ferry::members& m, const Task& t) {
  m.object(t.notes);
  m.object(t.next);
}

TEST_P(RelinkKeeps, WhatAKernelUnlinked) {
  Heap heap;
  Task* const last = heap.of<Task>({{0, nullptr, nullptr}});
  Task* const second = heap.of<Task>({{0, heap.of({0}), last}});
  Task* const first = heap.of<Task>({{0, heap.of({0}), second}});
  Task head{0, nullptr, first};
  auto gpu = ferry::upload(head, settings());
  Task* const device = gpu.device_address(first);
  poke(&gpu.get()->next, gpu.device_address(last));
  poke(&device->result, 1);
  poke(peek(device).notes, 2);

  poke(&device->next, wild<Task>() + 4096);
  EXPECT_TRUE(throws(errc::bad_link, [&] { gpu.pull(ferry::relink); }));
  EXPECT_EQ(head.next, first);
  EXPECT_EQ(first->result + *first->notes, 0);

  poke(&device->next, nullptr);
  poke(&gpu.device_address(second)->next, device);
  gpu.pull(ferry::relink);
  EXPECT_EQ(head.next, last);
  EXPECT_EQ(first->result, 1);
  EXPECT_EQ(*first->notes, 2);
  EXPECT_EQ(first->next, nullptr);
  EXPECT_EQ(second->next, first);
}

struct Schedule {
  std::mutex mutex;
  Task* first = nullptr;
};

void describe(ferry::members& m, const Schedule& s) { m.object(s.first); }

TEST_P(RelinkKeeps, ALockWhereItIs) {
  Task task{};
  Schedule host;
  host.first = &task;
  auto gpu = ferry::upload(host, settings());
  poke(&gpu.get()->first, nullptr);
  const std::scoped_lock lock(host.mutex);
  gpu.pull(ferry::relink);
  EXPECT_EQ(host.first, nullptr);
}

struct Step {
  int* in;
  int* out;
};

void describe(ferry::members& m, const Step& s) {
  m.input(s.in, 2);
  m.output(s.out, 2);
}

TEST_P(RelinkKeeps, ResultsInSwappedInputsAndOutputs) {
  Heap heap;
  Step host{heap.of({1, 1}), heap.zeroed<int>(2)};
  auto gpu = ferry::upload(host, settings());
  for (int step = 2; step != 5; ++step) {
    const Step device = gpu.root();
    poke(device.out, step);
    poke(device.in + 1, -step);
    poke(gpu.get(), {device.out, device.in});
    gpu.pull(ferry::relink);
    EXPECT_EQ(host.in[0], step);
    EXPECT_EQ(host.out[1], -step);
  }
}

TEST_P(RelinkKeeps, AReadOnlyInputFromBecomingAnOutput) {
  const ferry::test::GuardedPages pages;
  pages.protect(PROT_READ);
  Heap heap;
  Step host{pages.first<int>(), heap.zeroed<int>(2)};
  auto gpu = ferry::upload(host, settings());
  const Step device = gpu.root();
  poke(device.out, 5);
  poke(gpu.get(), {device.out, device.in});
  EXPECT_TRUE(throws(errc::bad_pointer, [&] { gpu.pull(ferry::relink); }, {"read-only"}));
  EXPECT_EQ(host.in, pages.first<int>());
  EXPECT_EQ(host.out[0], 0);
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

TEST_P(RelinkKeeps, AnEmptyQueuesThreePointersEqual) {
  Heap heap;
  int* const lone = heap.zeroed<int>(4);
  int* const pool = heap.zeroed<int>(4);
  std::vector<Queue> host = {{lone, lone, lone}, {pool, pool, pool}, {pool, pool + 4, pool + 1}};
  auto gpu = ferry::upload(host, settings());
  gpu.push();
  gpu.pull();
  const std::vector<Queue> device = peek(gpu.get(), 3);
  for (const Queue& empty : {device[0], device[1]}) {
    EXPECT_EQ(empty.begin, empty.end);
    EXPECT_EQ(empty.cursor, empty.end);
  }
  poke(gpu.get() + 2, {device[2].end, device[2].end, device[2].end});
  gpu.pull(ferry::relink);
  EXPECT_EQ(host[0].cursor, lone);
  EXPECT_EQ(host[1].cursor, pool);
  for (int* const pointer : {host[2].begin, host[2].end, host[2].cursor}) EXPECT_EQ(pointer, pool + 4);
  gpu.pull();
  gpu.push();
  EXPECT_EQ(peek(gpu.get() + 2).cursor, peek(gpu.get() + 2).end);
}

}  // namespace
