// A change of shape on one side or both, and then a transfer that would make nonsense of it.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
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

FERRY_SUITE(CrossedChanges);

struct Value {
  int is_array;
  union {
    std::int64_t number;
    float* data;
  };
};

void describe(ferry::members& m, const Value& v) {
  if (v.is_array != 0) m.array(v.data, 2);
}

struct Sheet {
  std::vector<Value> values;
};

Sheet number_and_array(Heap& heap) {
  Sheet made{std::vector<Value>(2)};
  made.values[1].is_array = 1;
  made.values[1].data = heap.zeroed<float>(2);
  return made;
}

TEST_P(CrossedChanges, AValueThatHasBecomeAPointerDoesNotMove) {
  for (const auto& [on_host, on_device] : {std::pair(true, true), std::pair(true, false), std::pair(false, true)}) {
    Heap heap;
    Sheet host = number_and_array(heap);
    auto gpu = ferry::upload(host, settings());
    Value* const device = gpu.device_address(host.values.data());
    if (on_host) host.values[0] = host.values[1];
    if (on_device) poke(device, peek(device + 1));
    EXPECT_TRUE(!on_host || throws(errc::shape_changed, [&] { gpu.push(&Sheet::values); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Sheet::values); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Value::number); }));
    EXPECT_EQ(host.values[0].data, on_host ? host.values[1].data : nullptr);
    EXPECT_EQ(peek(device).data, on_device ? peek(device + 1).data : nullptr);
  }
}

TEST_P(CrossedChanges, ATagIsNotPushedOverANumber) {
  Heap heap;
  Sheet host = number_and_array(heap);
  auto gpu = ferry::upload(host, settings());
  Value* const device = gpu.device_address(host.values.data());
  poke(device + 1, peek(device));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Value::is_array); }));
  EXPECT_EQ(peek(device + 1).is_array, 0);
}

struct Row {
  int* values;
  int count;
};

void describe(ferry::members& m, const Row& r) { m.array(r.values, r.count); }

TEST_P(CrossedChanges, ACountIsNotPushedOntoAnotherArray) {
  Heap heap;
  std::vector<Row> host{{heap.zeroed<int>(100), 100}, {heap.zeroed<int>(1), 1}};
  auto gpu = ferry::upload(host, settings());
  poke(gpu.get(), peek(gpu.get() + 1));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Row::count); }));
  EXPECT_EQ(peek(gpu.get()).count, 1);
}

struct Channel {
  int* samples;
};

struct Recording {
  int* length;
  Channel* channel;
  Recording* next;
  int extra;
};

void describe(ferry::members& m, const Recording& r) {
  m.object(r.length);
  m.array(r.channel, 1, [&](ferry::members& each, const Channel& c) { each.array(c.samples, *r.length + r.extra); });
  m.object(r.next);
}

Recording make_recording(Heap& heap, int length) {
  return {heap.of({length}), heap.of({Channel{heap.zeroed<int>(static_cast<std::size_t>(length))}}), nullptr, 0};
}

TEST_P(CrossedChanges, APointerToLengthsIsOnTheWayToWhatTheyMeasure) {
  Heap heap;
  std::vector<Recording> host{make_recording(heap, 1), make_recording(heap, 4)};
  auto gpu = ferry::upload(host, settings());
  poke(&gpu.get()[0].length, peek(gpu.get() + 1).length);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Channel::samples); }));
}

TEST_P(CrossedChanges, AnUnlinkedNodesLengthsAreChecked) {
  Heap heap;
  Recording last = make_recording(heap, 2);
  Recording first = make_recording(heap, 2);
  first.next = &last;
  auto gpu = ferry::upload(first, settings());
  poke(gpu.device_address(&last.extra), 900);
  poke(&gpu.get()->next, nullptr);
  EXPECT_TRUE(throws(errc::bad_link, [&] { gpu.pull(ferry::relink); }));
  EXPECT_EQ(last.extra, 0);
}

struct Step {
  int which;
  int* in_count;
  int* out_count;
  float* in;
  float* out;
};

void describe(ferry::members& m, const Step& s) {
  const int count = s.in_count[s.which];
  m.input(s.in_count, 1);
  m.array(s.out_count, 1);
  m.input(s.in, count);
  m.array(s.out, *s.out_count);
}

TEST_P(CrossedChanges, RelinkChecksLengthsInInputsAndSurvivesWildOnes) {
  shrink_blocks();
  Heap heap;
  Step host{0, heap.of({4}), heap.of({4}), heap.zeroed<float>(4), heap.zeroed<float>(4)};
  auto gpu = ferry::upload(host, settings());
  const Step device = peek(gpu.get());
  poke(device.in_count, 4000);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(ferry::relink); }));
  poke(gpu.get(), {0, device.out_count, device.in_count, device.out, device.in});
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(ferry::relink); }));
  poke(gpu.get(), {500'000'000, device.in_count, device.out_count, device.in, device.out});
  EXPECT_THROW(gpu.pull(ferry::relink), ferry::error);
  EXPECT_EQ(host.which + *host.in_count + *host.out_count, 8);
}

struct Log {
  Log() : lines(10) {}
  Log(const Log& other) : lines(other.lines), level(other.level) {}
  Log& operator=(const Log&) = delete;
  ~Log() = default;

  std::mutex lock;
  std::vector<int> lines;
  int level = 0;
};

void describe(ferry::members& m, const Log& l) { m.keep(l.level); }

struct Logged {
  std::optional<Log> log;
};

TEST_P(CrossedChanges, PullDoesNotReviveAnOpaqueObjectOrLockItsMutex) {
  const auto host = std::make_unique<Logged>();
  Log& log = host->log.emplace();
  log.lock.lock();
  auto gpu = ferry::upload(*host, settings());
  log.lock.unlock();
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"mutex"}));
  gpu.push();
  host->log.reset();
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"optional"}));
  EXPECT_FALSE(host->log.has_value());
}

}  // namespace
