// Each call of `ferry::members`: what it puts on the device, and what comes back.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/population.hpp"
#include "support/targets.hpp"

namespace {

using ferry::test::Evaluate;
using ferry::test::Heap;
using ferry::test::make_tours;
using ferry::test::shrink_blocks;
using ferry::test::Slice;
using ferry::test::throws;
using ferry::test::wild;
using Ints = std::vector<int>;

FERRY_SUITE(Describing);

TEST_P(Describing, NestedArraysMakeARoundTrip) {
  Heap heap;
  auto tours = make_tours(heap, 5, 3);
  const Node* const nodes = tours[4].nodes;
  auto gpu = ferry::upload(tours, settings());
  launch(gpu.size(), Evaluate{gpu.get()});
  EXPECT_EQ(tours[4].cost, 0);
  gpu.pull();
  EXPECT_EQ(tours[4].cost, 12);
  EXPECT_EQ(tours[4].nodes, nodes);
  EXPECT_EQ(nodes[2].id, 403);
  EXPECT_EQ(nodes[2].items[2].weight, 2);
}

TEST_P(Describing, NullIgnoresItsCountAndCountZeroIgnoresItsPointer) {
  std::vector<Slice<int>> slices = {{nullptr, -7}, {nullptr, INT64_MAX}, {wild<int>(), 0}};
  auto gpu = ferry::upload(slices, settings());
  for (const auto& slice : peek(gpu.get(), 3)) EXPECT_EQ(slice.data, nullptr);
  gpu.push();
  gpu.pull();
  EXPECT_EQ(slices[0].count, -7);
  EXPECT_EQ(slices[2].data, wild<int>());
}

// [private]
class Particle {
 public:
  explicit Particle(double* history) : history_(history) {}
  [[nodiscard]] FERRY_HOST_DEVICE double* history() const { return history_; }

 private:
  friend void describe(ferry::members& m, const Particle& p) { m.array(p.history_, 300); }

  double* history_;
};
// [/private]

struct NegateLast {
  Particle* particles;
  FERRY_HOST_DEVICE void operator()(std::size_t i) const { particles[i].history()[299] *= -1; }
};

TEST_P(Describing, AFriendReachesPrivateMembers) {
  Heap heap;
  Particle particle(heap.counting<double>(300));
  auto gpu = ferry::upload(particle, settings());
  launch(1, NegateLast{gpu.get()});
  gpu.pull();
  EXPECT_EQ(particle.history()[299], -299);
}

enum class Length : std::uint8_t { three = 3 };

struct Qualified {
  int* __restrict restricted = nullptr;
  int* const fixed = nullptr;
  int (*pairs)[2] = nullptr;
  unsigned short_count : 4 = 0;
  Length length = Length::three;
};

void describe(ferry::members& m, const Qualified& q) {
  m.array(q.restricted, q.short_count);
  m.array(q.fixed, q.length);
  m.array(q.pairs, q.short_count / 2);
}

TEST_P(Describing, AnyQualifiedPointerAndAnyIntegerCount) {
  Heap heap;
  int pairs[2][2] = {{1, 2}, {3, 4}};
  Qualified host{heap.of({1, 2, 3, 4}), heap.of({5, 6, 7}), pairs, 4};
  auto gpu = ferry::upload(host, settings());
  const Qualified device = peek(gpu.get());
  EXPECT_EQ(peek<int>(device.restricted, 4), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(peek(device.fixed, 3), (Ints{5, 6, 7}));
  poke(&device.pairs[1][1], 40);
  gpu.pull();
  EXPECT_EQ(pairs[1][1], 40);
}

// [csr]
struct Csr {
  int rows;
  int* row_start;
  int* column;
  double* value;
};

void describe(ferry::members& m, const Csr& a) {
  m.array(a.row_start, a.rows + 1);
  m.array(a.column, a.row_start[a.rows]);
  m.array(a.value, a.row_start[a.rows]);
}
// [/csr]

struct ScaleByColumn {
  Csr a;
  FERRY_HOST_DEVICE void operator()(std::size_t row) const {
    for (int k = a.row_start[row]; k != a.row_start[row + 1]; ++k) a.value[k] *= a.column[k];
  }
};

TEST_P(Describing, CountsMayReadThroughPointers) {
  Heap heap;
  Csr a{3, heap.of({0, 2, 2, 3}), heap.of({0, 2, 5}), heap.of({1.0, 2.0, 3.0})};
  auto gpu = ferry::upload(a, settings());
  a.value[2] = 4;
  gpu.push();
  launch(3, ScaleByColumn{gpu.root()});
  gpu.pull();
  EXPECT_EQ(std::vector(a.value, a.value + 3), (std::vector{0.0, 4.0, 20.0}));
}

TEST_P(Describing, ALengthBehindAPointerIsALength) {
  Heap heap;
  Csr a{1, heap.of({0, 3}), heap.of({0, 1, 2}), heap.of({1.0, 2.0, 3.0})};
  auto gpu = ferry::upload(a, settings());
  poke(gpu.root().row_start + 1, 2);
  poke(gpu.root().value + 2, 30.0);
  EXPECT_TRUE(throws(ferry::errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_EQ(a.row_start[1], 3);
  gpu.pull(ferry::relink);
  EXPECT_EQ(a.row_start[1], 2);
  EXPECT_EQ(a.value[2], 30);
}

// [each]
struct Channel {
  int* samples;  // as many as the recording says
};

struct Recording {
  int channel_count;
  int* lengths;
  Channel* channels;
};

void describe(ferry::members& m, const Recording& r) {
  m.array(r.lengths, r.channel_count);
  m.array(r.channels, r.channel_count,
          [&](ferry::members& each, const Channel& c, std::size_t i) { each.array(c.samples, r.lengths[i]); });
}
// [/each]

TEST_P(Describing, EachGetsTheIndexAcrossBlocksAndThreads) {
  shrink_blocks();
  Heap heap;
  Recording host{100, heap.counting(100, 1), heap.zeroed<Channel>(100)};
  for (std::size_t i = 0; i != 100; ++i) host.channels[i].samples = heap.counting<int>(i + 1);
  auto gpu = ferry::upload(host, settings(4));
  const auto channels = peek(gpu.root().channels, 100);
  for (std::size_t i = 0; i != 100; ++i) poke(channels[i].samples + i, -peek(channels[i].samples + i));
  gpu.pull();
  for (int i = 0; i != 100; ++i) EXPECT_EQ(host.channels[i].samples[i], -i);
}

TEST_P(Describing, EachRunsForEveryParentOfASharedArray) {
  Heap heap;
  auto* const shared = heap.of<Channel>({{heap.counting<int>(9)}});
  std::vector<Recording> host = {{1, heap.of({2}), shared}, {1, heap.of({9}), shared}, {1, heap.of({4}), shared}};
  auto gpu = ferry::upload(host, settings());
  const auto device = peek(gpu.get(), 3);
  EXPECT_EQ(device[0].channels, device[2].channels);
  int* const samples = peek(device[0].channels).samples;
  EXPECT_EQ(peek(samples + 8), 8);
  poke(samples + 8, 80);
  gpu.pull();
  EXPECT_EQ(shared->samples[8], 80);
}

struct Volume {
  int*** cells;
};

void describe(ferry::members& m, const Volume& v) {
  const std::vector<int> local = {1, 2, 3};
  m.array(v.cells, 3, [&](ferry::members& planes, int** const& plane, std::size_t z) {
    planes.array(plane, 4, [&](ferry::members& rows, int* const& row) { rows.array(row, local[z]); });
  });
}

TEST_P(Describing, EachNestsAndMayCaptureLocals) {
  shrink_blocks();
  Heap heap;
  Volume host{heap.zeroed<int**>(3)};
  for (std::size_t z = 0; z != 3; ++z) {
    host.cells[z] = heap.zeroed<int*>(4);
    for (int y = 0; y != 4; ++y) host.cells[z][y] = heap.counting(z + 1, 10 * y);
  }
  auto gpu = ferry::upload(host, settings(3));
  int* const row = peek(peek(gpu.root().cells + 2) + 3);
  EXPECT_EQ(peek(row, 3), (Ints{30, 31, 32}));
  poke(row + 2, 7);
  gpu.pull();
  EXPECT_EQ(host.cells[2][3][2], 7);
}

struct EachEverywhere {
  Channel* first;
  Channel* last;
  Channel* one;
  Node* shallow;
};

void describe_pair(ferry::members& m, const Channel& c) { m.array(c.samples, 2); }

void describe(ferry::members& m, const EachEverywhere& e) {
  m.range(e.first, e.last, describe_pair);
  m.object(e.one, describe_pair);
  m.object(e.shallow, [](ferry::members& each, const Node& n) { each.skip(n.items); });
}

TEST_P(Describing, RangeAndObjectTakeAnEachThatReplacesTheDescription) {
  Heap heap;
  auto* const two = heap.of<Channel>({{heap.of({1, 2})}, {heap.of({3, 4})}});
  EachEverywhere host{two, two + 2, heap.of<Channel>({{heap.of({5, 6})}}), heap.of<Node>({{1, 9, wild<Item>()}})};
  const auto gpu = ferry::upload(host, settings());
  const auto device = gpu.root();
  EXPECT_EQ(peek(peek(device.last - 1).samples, 2), (Ints{3, 4}));
  EXPECT_EQ(peek(peek(device.one).samples, 2), (Ints{5, 6}));
  EXPECT_EQ(peek(device.shallow).items, nullptr);
}

// [tables]
struct Tables {
  int height, width;
  int** pixels;
  int node_count;
  Node** nodes;
};

void describe(ferry::members& m, const Tables& t) {
  m.rows(t.pixels, t.height, t.width);
  m.objects(t.nodes, t.node_count);
}
// [/tables]

TEST_P(Describing, RowsAndObjectsKeepNullsAndRepeats) {
  Heap heap;
  Node* const node = heap.of<Node>({{7, 1, heap.of<Item>({{8, 1}})}});
  Tables host{3, 2, heap.of<int*>({heap.of({1, 2}), nullptr, heap.of({3, 4})}), 3,
              heap.of<Node*>({node, nullptr, node})};
  auto gpu = ferry::upload(host, settings());
  const auto rows = peek(gpu.root().pixels, 3);
  const auto nodes = peek(gpu.root().nodes, 3);
  EXPECT_EQ(rows[1], nullptr);
  EXPECT_EQ(peek(rows[2], 2), (Ints{3, 4}));
  EXPECT_EQ(nodes, (std::vector<Node*>{nodes[0], nullptr, nodes[0]}));
  poke(&peek(nodes[2]).items->id, 80);
  gpu.pull();
  EXPECT_EQ(node->items->id, 80);
}

// [range]
struct Queue {
  int* begin;
  int* end;
  int* cursor;  // anywhere from begin to end
};

void describe(ferry::members& m, const Queue& q) {
  m.link(q.cursor);
  m.range(q.begin, q.end);
}
// [/range]

TEST_P(Describing, RangesAndLinksIntoOrJustPastThem) {
  Heap heap;
  int* const a = heap.counting<int>(5);
  int* const b = heap.counting<int>(3);
  std::vector<Queue> host = {{wild<int>(), wild<int>(), b + 3}, {a, a + 5, a + 2}, {b, b + 3, nullptr}};
  auto gpu = ferry::upload(host, settings());
  const auto device = peek(gpu.get(), 3);
  EXPECT_EQ(device[0].begin, nullptr);
  EXPECT_EQ(device[0].end, nullptr);
  EXPECT_EQ(device[0].cursor, device[2].end);
  EXPECT_EQ(device[1].end - device[1].begin, 5);
  EXPECT_EQ(device[2].cursor, nullptr);
  poke(device[1].cursor, 20);
  gpu.pull();
  EXPECT_EQ(a[2], 20);
  EXPECT_EQ(host[0].end, wild<int>());
  EXPECT_EQ(host[1].end, a + 5);
}

// [graph]
struct Tree {
  int key;
  Tree* parent;
  Tree* children[2];
};

void describe(ferry::members& m, const Tree& t) {
  m.object(t.parent);
  for (Tree* const& child : t.children) m.object(child);
}
// [/graph]

TEST_P(Describing, ObjectsMayFormCyclesThroughTheRoot) {
  Heap heap;
  Tree root{1, nullptr, {}};
  Tree* const leaf = heap.of<Tree>({{2, &root, {}}});
  root.children[0] = root.children[1] = leaf->children[0] = leaf;
  auto gpu = ferry::upload(root, settings());
  Tree* const device_leaf = gpu.root().children[0];
  EXPECT_EQ(gpu.root().children[1], device_leaf);
  EXPECT_EQ(peek(device_leaf).parent, gpu.get());
  EXPECT_EQ(peek(device_leaf).children[0], device_leaf);
  poke(&device_leaf->key, 20);
  gpu.pull();
  EXPECT_EQ(leaf->key, 20);
  EXPECT_EQ(leaf->parent, &root);
}

// [sentinels]
struct Feature {
  int index;  // -1 ends a sample
  double value;
};

struct Sample {
  const char* label;
  Feature* features;
};

void describe(ferry::members& m, const Sample& s) {
  m.string(s.label);
  m.until(s.features, [](const Feature& f) { return f.index == -1; });
}
// [/sentinels]

TEST_P(Describing, SentinelEndedRowsCutFromOnePoolStayOneBlock) {
  Heap heap;
  auto* const pool = heap.of<Feature>({{1, 0.5}, {4, 1.5}, {-1, 0}, {-1, 0}, {2, 2.5}, {-1, 0}});
  std::vector<Sample> host = {{"first", pool}, {"", pool + 3}, {nullptr, pool + 4}};
  auto gpu = ferry::upload(host, settings());
  const auto device = peek(gpu.get(), 3);
  EXPECT_STREQ(peek(device[0].label, 6).data(), "first");
  EXPECT_EQ(peek(device[1].label), '\0');
  EXPECT_EQ(device[2].label, nullptr);
  EXPECT_EQ(device[2].features - device[0].features, 4);
  poke(&device[2].features[1].value, 9.0);
  gpu.pull();
  EXPECT_EQ(pool[5].value, 9);
}

struct Texts {
  char* narrow;
  const char32_t* wide;
  char** arguments;
  int argument_count;
};

void describe(ferry::members& m, const Texts& t) {
  m.string(t.narrow);
  m.string(t.wide);
  // [string-table]
  m.array(t.arguments, t.argument_count, [](ferry::members& each, char* const& text) { each.string(text); });
  // [/string-table]
}

TEST_P(Describing, StringsOfAnyCharacterGoUpAndNeverComeBack) {
  Heap heap;
  Texts host{heap.of({'a', '\0'}), U"\x100\x10000", heap.of({heap.of({'x', 'y', '\0'})}), 1};
  auto gpu = ferry::upload(host, settings());
  EXPECT_EQ(std::u32string(peek(gpu.root().wide, 3).data()), host.wide);
  EXPECT_STREQ(peek(peek(gpu.root().arguments), 3).data(), "xy");
  poke(gpu.root().narrow, 'b');
  gpu.pull();
  EXPECT_STREQ(host.narrow, "a");
}

// [union]
struct Value {
  enum Kind : std::uint8_t { integer, text, list, floats } kind;
  int count;
  union {
    std::int64_t number;
    const char* characters;
    Value* elements;
    void* untyped;
  };
};

void describe(ferry::members& m, const Value& v) {
  if (v.kind == Value::text) m.string(v.characters);
  if (v.kind == Value::list) m.array(v.elements, v.count);
  if (v.kind == Value::floats) m.array_as<float>(v.untyped, v.count);
}
// [/union]

TEST_P(Describing, ATaggedUnionIsAnIf) {
  Heap heap;
  auto* const values = heap.of<Value>({{Value::integer, 0, {42}}, {Value::text, 0, {}}, {Value::floats, 2, {}}});
  values[1].characters = "hi";
  values[2].untyped = heap.of({1.0F, 2.0F});
  Value host{Value::list, 3, {}};
  host.elements = values;
  auto gpu = ferry::upload(host, settings());
  Value* const device = gpu.root().elements;
  EXPECT_STREQ(peek(peek(device + 1).characters, 3).data(), "hi");
  EXPECT_EQ(peek(static_cast<float*>(peek(device + 2).untyped) + 1), 2);
  poke(&device->number, 43);
  gpu.pull();
  EXPECT_EQ(values[0].number, 43);

  poke(&device[1].kind, Value::integer);
  EXPECT_TRUE(throws(ferry::errc::shape_changed, [&] { gpu.pull(); }));
  gpu.push();
  poke(&device[0].kind, Value::text);
  EXPECT_TRUE(throws(ferry::errc::shape_changed, [&] { gpu.pull(); }));
  EXPECT_EQ(values[0].kind, Value::integer);
}

// [directions]
struct Filter {
  int count;
  int* source;
  int* result;
  int* work;
};

void describe(ferry::members& m, const Filter& f) {
  m.input(f.source, f.count);
  m.output(f.result, f.count);
  m.scratch(f.work, f.count);
}
// [/directions]

TEST_P(Describing, InputOutputAndScratchTravelOnlyAsTold) {
  Heap heap;
  int* const work = heap.of({7, 7});
  std::vector<Filter> host;
  for (int* const given : {work, work, wild<int>(), static_cast<int*>(nullptr)}) {
    host.push_back({2, heap.of({1, 2}), heap.of({9, 9}), given});
  }
  for (int round = 0; round != 2; ++round) {  // The second is likely to get the first's memory.
    auto gpu = ferry::upload(host, settings());
    for (const Filter& device : peek(gpu.get(), 4)) {
      EXPECT_EQ(peek(device.source, 2), (Ints{1, 2}));
      EXPECT_EQ(peek(device.result, 2), (Ints{0, 0}));
      EXPECT_EQ(peek(device.work, 2), (Ints{0, 0}));
      for (int* const array : {device.source, device.result, device.work}) poke(array, 5);
    }
    gpu.pull();
    EXPECT_EQ(host[3].source[0], 1);
    EXPECT_EQ(Ints(host[3].result, host[3].result + 2), (Ints{5, 0}));
    EXPECT_EQ(work[0], 7);
    EXPECT_EQ(host[2].work, wild<int>());
    EXPECT_EQ(host[3].work, nullptr);
  }
}

TEST_P(Describing, ConstElementsAreNotPulledButWhatTheyPointAtIs) {
  Heap heap;
  Slice<const Node> host{heap.of<Node>({{1, 1, heap.of<Item>({{2, 0}})}}), 1};
  auto gpu = ferry::upload(host, settings());
  Node* const device = const_cast<Node*>(gpu.root().data);  // NOLINT: a kernel that breaks its promise
  poke(&device->id, 10);
  poke(&peek(device).items->id, 20);
  gpu.pull();
  EXPECT_EQ(host.data->id, 1);
  EXPECT_EQ(host.data->items->id, 20);
}

// [unfollowed]
struct Job {
  int* table;  // from cudaMalloc
  void* handle;
  std::FILE* log;
  std::string name;
};

void describe(ferry::members& m, const Job& j) {
  m.on_device(j.table);
  m.keep(j.handle);
  m.skip(j.log, j.name);
}
// [/unfollowed]

TEST_P(Describing, OnDeviceAndKeepStayAndSkipIsZero) {
  Ints table = {1, 2};
  const auto resident = ferry::upload(table, settings());
  const std::string name(100, 'x');
  Job host{resident.get(), wild<int>(), stderr, name};
  auto gpu = ferry::upload(host, settings());
  Job* const device = gpu.get();
  EXPECT_EQ(peek(&device->table), resident.get());
  EXPECT_EQ(peek(&device->handle), wild<int>());
  EXPECT_EQ(peek(&device->log), nullptr);
  auto* const name_bytes = reinterpret_cast<char*>(&device->name);
  EXPECT_EQ(peek(name_bytes, sizeof(std::string)), std::vector<char>(sizeof(std::string)));
  poke(name_bytes, 'y');
  poke(&device->log, stdout);
  gpu.pull();
  EXPECT_EQ(host.table, resident.get());
  EXPECT_EQ(host.log, stderr);
  EXPECT_EQ(host.name, name);
}

TEST_P(Describing, PointerFreeElementsInDeviceMemoryStayWhereTheyAre) {
  if (!on_gpu()) GTEST_SKIP() << "the host target has only one kind of memory";
  Ints values = {1, 2, 3};
  const auto resident = ferry::upload(values, settings());
  std::vector<Slice<int>> host = {{resident.get() + 1, 2}, {values.data(), 3}};
  auto gpu = ferry::upload(host, settings());
  EXPECT_EQ(gpu.root().data, resident.get() + 1);
  poke(resident.get() + 1, 20);
  gpu.push();
  gpu.pull();
  EXPECT_EQ(peek(resident.get() + 1), 20);
  EXPECT_EQ(host[0].data, resident.get() + 1);
}

// [embedded]
struct Depot : Node {
  Tour best;
  Tour recent[2];
};

void describe(ferry::members& m, const Depot& d) {
  m.base<Node>(d);
  m.member(d.best, d.recent);
}
// [/embedded]

TEST_P(Describing, BasesAndMembersGoByTheirOwnDescriptions) {
  Heap heap;
  const auto tours = make_tours(heap, 3, 2);
  Depot host{{1, 1, heap.of<Item>({{2, 0}})}, tours[0], {tours[1], tours[2]}};
  auto gpu = ferry::upload(host, settings());
  EXPECT_EQ(peek(gpu.root().items).id, 2);
  EXPECT_EQ(peek(gpu.root().best.nodes + 1).id, 1);
  launch(2, Evaluate{gpu.get()->recent});
  gpu.pull();
  EXPECT_EQ(host.recent[1].cost, 6);
  EXPECT_EQ(host.recent[1].nodes[1].id, 202);
}

class ForeignVector {
 public:
  ForeignVector() = default;
  ForeignVector(int* first, int count) : end_(first + count), middle_(first + 1), first_(first) {}
  [[nodiscard]] const int* data() const { return first_; }
  [[nodiscard]] const int* middle() const { return middle_; }
  [[nodiscard]] std::ptrdiff_t size() const { return end_ - first_; }

 private:
  int* end_ = nullptr;
  int* middle_ = nullptr;
  int* first_ = nullptr;
};

// [hidden]
struct State {
  ForeignVector position;  // someone else's class, with private pointers
};

void describe(ferry::members& m, const State& s) { m.hidden(s.position, s.position.data(), s.position.size()); }
// [/hidden]

TEST_P(Describing, HiddenMovesEveryWordThatPointsIntoTheElements) {
  Heap heap;
  State host{{heap.of({1, 2, 3}), 3}};
  auto gpu = ferry::upload(host, settings());
  const ForeignVector device = gpu.root().position;
  EXPECT_NE(device.data(), host.position.data());
  EXPECT_EQ(device.size(), 3);
  EXPECT_EQ(device.middle(), device.data() + 1);
  poke(const_cast<int*>(device.middle()), 20);  // NOLINT: the class offers no other way
  gpu.pull();
  EXPECT_EQ(*host.position.middle(), 20);
}

struct Wide {
  std::array<char, 5000> before;
  int* arrays[100];
  std::array<char, 5000> after;
};

void describe(ferry::members& m, const Wide& w) {
  for (std::size_t i = 100; i-- != 0;) m.array(w.arrays[i], 1);
}

TEST_P(Describing, AnElementMayBeLargerThanABlockAndListItsMembersInAnyOrder) {
  shrink_blocks();
  Heap heap;
  std::vector<Wide> host(3);
  for (std::size_t i = 0; i != 300; ++i) host[i / 100].arrays[i % 100] = heap.of({static_cast<int>(i)});
  auto gpu = ferry::upload(host, settings(3));
  EXPECT_EQ(peek(peek(&gpu.get()[2].arrays[99])), 299);
  poke(&gpu.get()[1].after[4999], 'z');
  gpu.pull();
  EXPECT_EQ(host[1].after[4999], 'z');
  EXPECT_EQ(*host[1].arrays[0], 100);
}

}  // namespace

// [plain]
class Fixed {
 public:
  explicit Fixed(int raw = 0) : raw_(raw) {}
  [[nodiscard]] int raw() const { return raw_; }

 private:
  int raw_;
};

template <>
inline constexpr bool ferry::plain<Fixed> = true;
// [/plain]

namespace {

TEST_P(Describing, APlainTypeIsCopiedAsBytes) {
  std::vector<Fixed> host = {Fixed(1), Fixed(2)};
  auto gpu = ferry::upload(host, settings());
  poke(gpu.get(), peek(gpu.get() + 1));
  gpu.pull();
  EXPECT_EQ(host[0].raw(), 2);
}

struct Restricted {
  int* __restrict* rows;
};

template <class Members>
void describe(Members& m, const Restricted& r) {
  m.rows(r.rows, 1, 2);
}

TEST_P(Describing, ADescriptionMayBeATemplateAndRowsRestricted) {
  Heap heap;
  int* row = heap.of({4, 5});
  const Restricted host{&row};
  const auto gpu = ferry::upload(host, settings());
  const int* const device_row = peek(gpu.device_address(&row));
  EXPECT_NE(device_row, row);
  EXPECT_EQ(peek(device_row + 1), 5);
}

struct Suffix {
  const int* words;
};

std::atomic<std::size_t> words_read = 0;

void describe(ferry::members& m, const Suffix& s) {
  m.until(s.words, [](int word) {
    ++words_read;
    return word == 0;
  });
}

TEST_P(Describing, LongSentinelEndedArraysThatOverlapAreNotReadAgain) {
  constexpr std::size_t length = 20000;
  std::vector<int> text(2 * length, 1);
  text[length - 1] = text.back() = 0;
  std::vector<Suffix> host;
  for (std::size_t i = 0; i != 1000; ++i) host.push_back({&text[(i * 7919) % text.size()]});
  host.push_back({&text[length]});
  words_read = 0;
  auto gpu = ferry::upload(host, settings(1));
  gpu.push();
  EXPECT_LT(words_read, host.size() * length / 20);
  EXPECT_EQ(gpu.device_address(&text.back()), gpu.root().words + text.size() - 1);

  text[length / 2] = 0;
  EXPECT_TRUE(ferry::test::throws(ferry::errc::shape_changed, [&] { gpu.push(); }));
}

}  // namespace
