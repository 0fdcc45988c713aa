// `ferry::audit`: it finds each kind of mistake, never crashes, and says nothing of a clean structure.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <initializer_list>
#include <iostream>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/population.hpp"
#include "support/targets.hpp"

namespace {

struct Shape {
  virtual ~Shape() = default;
  FERRY_HOST_DEVICE virtual int corners() const { return 0; }
};

struct Square : Shape {
  FERRY_HOST_DEVICE int corners() const override { return 4; }
};

struct Unlisted : Shape {};

void describe(ferry::members& /*m*/, const Square& /*square*/) {}

class Handle {
 public:
  Handle() = default;
  explicit Handle(const void* target) : target_(target) {}

 private:
  [[maybe_unused]] const void* target_ = nullptr;
};

}  // namespace

template <>
struct ferry::derived<Shape> : ferry::types<Square> {};

template <>
inline constexpr bool ferry::plain<Handle> = true;

namespace {

using ferry::errc;
using ferry::test::GuardedPages;
using ferry::test::Heap;
using ferry::test::make_tours;
using ferry::test::number;
using ferry::test::Slice;
using ferry::test::wild;

struct Expected {
  errc code;
  std::string_view path;
  std::string_view phrase = {};
};

testing::AssertionResult are(const ferry::findings& found, std::initializer_list<Expected> expected) {
  const auto matches = [](const ferry::finding& one, const Expected& wanted) {
    return one.code == wanted.code && one.path.ends_with(wanted.path) &&
           one.text.find(wanted.phrase) != std::string::npos;
  };
  if (std::ranges::equal(found, expected, matches)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << found;
}

bool is_sound(const std::vector<Tour>& tours) {
  // [audit]
  const ferry::findings found = ferry::audit(tours);
  if (!found.empty()) std::cerr << found;
  // [/audit]
  return found.empty();
}

TEST(Audit, TakesWhatUploadTakesAndNeedsNoGpu) {
  Heap heap;
  auto tours = make_tours(heap);
  const auto shallow = [](ferry::members& m, const Tour& t) { m.skip(t.nodes); };
  EXPECT_TRUE(is_sound(tours));
  tours[1].node_count = -1;
  EXPECT_TRUE(are(ferry::audit(tours[1]), {{errc::bad_count, "Tour[0]"}}));
  EXPECT_TRUE(are(ferry::audit(tours.data(), 2, {.memory = ferry::host_memory()}), {{errc::bad_count, "Tour[1]"}}));
  EXPECT_TRUE(are(ferry::audit(tours, shallow), {}));
  EXPECT_TRUE(are(ferry::audit(tours.data(), 2, shallow), {}));
  EXPECT_TRUE(are(ferry::audit(tours.data(), -1), {{errc::bad_count, "the root", "audit_test.cu"}}));
  EXPECT_TRUE(are(ferry::audit(wild<Tour>(), 1), {{errc::bad_pointer, "the root"}}));
}

TEST(Audit, ReportsEveryMistakeWithItsPath) {
  Heap heap;
  const GuardedPages pages;
  auto tours = make_tours(heap);
  tours[0].nodes[1].item_count = -4;
  tours[1].nodes = wild<Node>();
  tours[2].nodes[0] = {0, 0, wild<Item>()};
  tours[3].nodes[17].items = pages.last<Item>(2);
  EXPECT_TRUE(are(ferry::audit(tours), {{errc::bad_pointer, "Tour[1]", "0x100"},
                                        {errc::bad_count, "Tour[0] > Node[1]", "-4"},
                                        {errc::bad_count, "Tour[3] > Node[17]", "population.hpp:"}}));
  Slice<double> huge{&tours[0].cost, INT64_MAX};
  EXPECT_TRUE(are(ferry::audit(huge), {{errc::bad_count, "[0]", "overflows"}}));
}

struct Assorted {
  Node* nodes = nullptr;
  char* bytes = nullptr;
  int* mark = nullptr;
  int* forgotten = nullptr;
};

void describe(ferry::members& m, const Assorted& a) {
  m.object(a.nodes);
  m.array(a.bytes, sizeof(Node));
  m.link(a.mark);
}

TEST(Audit, FindsWhatUploadThrowsFor) {
  Item item{};
  Node node{0, 1, &item};
  int outside[3] = {};
  std::vector<Assorted> host = {
      {.mark = outside + 1}, {.nodes = &node, .mark = &node.id}, {.mark = wild<int>(), .forgotten = outside}};
  EXPECT_TRUE(
      are(ferry::audit(host),
          {{errc::undescribed, "Assorted[2]"}, {errc::bad_link, "Assorted[0]"}, {errc::bad_link, "Assorted[2]"}}));
  const Assorted disputed{.nodes = &node, .bytes = reinterpret_cast<char*>(&node)};
  EXPECT_TRUE(are(ferry::audit(disputed), {{errc::bad_pointer, "Assorted[0] > Node[0]"}}));
}

struct Sparse {
  int rows;
  int* row_start;
  int* values;
};

void describe(ferry::members& m, const Sparse& s) {
  m.array(s.row_start, s.rows + 1);
  m.array(s.values, s.row_start[s.rows]);
}

TEST(Audit, LeavesADescriptionAtItsFirstUnreadableArray) {
  const GuardedPages pages;
  std::vector<Sparse> host = {
      {1, wild<int>(), wild<int>()}, {2, pages.last<int>(2), nullptr}, {-2, pages.first<int>(), nullptr}};
  EXPECT_TRUE(are(ferry::audit(host),
                  {{errc::bad_pointer, "Sparse[0]"}, {errc::bad_count, "Sparse[1]"}, {errc::bad_count, "Sparse[2]"}}));
}

void describe_hastily(ferry::members& m, const Sparse& s) {
  m.array(s.values, s.row_start[s.rows]);
  m.array(s.row_start, s.rows + 1);
}

TEST(Audit, SurvivesADescriptionThatReadsBeforeItLists) {
  const GuardedPages pages;
  struct sigaction before = {};
  struct sigaction after = {};
  sigaction(SIGSEGV, nullptr, &before);
  std::vector<Sparse> host = {{0, pages.last<int>(0), pages.first<int>()},
                              {0, pages.last<int>(1), pages.first<int>()},
                              {1, pages.last<int>(1), pages.first<int>()}};
  EXPECT_TRUE(are(ferry::audit(host, describe_hastily),
                  {{errc::bad_pointer, "Sparse[0]", "description read"}, {errc::bad_pointer, "Sparse[2]"}}));
  sigaction(SIGSEGV, nullptr, &after);
  EXPECT_EQ(after.sa_sigaction, before.sa_sigaction);
}

TEST(Audit, PassesOnTheFaultsOfOtherThreads) {
  static const GuardedPages pages;
  pages.protect(PROT_NONE);
  const auto previous = std::signal(SIGSEGV, [](int) { pages.protect(PROT_READ | PROT_WRITE); });
  int root = 0;
  const auto fault_elsewhere = [](ferry::members&, int) { std::jthread([] { *pages.first<volatile int>() = 7; }); };
  EXPECT_TRUE(are(ferry::audit(root, fault_elsewhere), {}));
  static_cast<void>(std::signal(SIGSEGV, previous));
  EXPECT_EQ(*pages.first<int>(), 7);
}

TEST(Audit, LetsADescriptionsOwnExceptionThrough) {
  int root = 0;
  EXPECT_THROW(static_cast<void>(ferry::audit(root, [](ferry::members&, int) { throw std::bad_cast(); })),
               std::bad_cast);
}

TEST(Audit, FollowsStringsNoFurtherThanTheyCanBeRead) {
  const GuardedPages ended(10000);
  const GuardedPages endless(10000);
  std::fill(ended.first<char>(), ended.last<char>(1), 'x');
  std::fill(endless.first<char>(), endless.last<char>(0), 'x');
  std::vector<const char*> texts = {ended.first<char>(), endless.first<char>(), wild<char>(), nullptr, "literal"};
  EXPECT_TRUE(are(ferry::audit(texts, [](ferry::members& m, const char* const& text) { m.string(text); }),
                  {{errc::bad_count, "[1]", "NUL"}, {errc::bad_pointer, "[2]"}}));
}

TEST(Audit, KnowsThatAMappingEndsWithItsFile) {
  const std::string name = testing::TempDir() + "ferry_audit_" + std::to_string(getpid());
  std::FILE* const file = std::fopen(name.c_str(), "w+");
  ASSERT_NE(file, nullptr);
  constexpr long long bytes = 1 << 20;
  ASSERT_EQ(ftruncate(fileno(file), bytes / 2), 0);
  char* const mapped = static_cast<char*>(mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0));
  std::vector<Slice<const char>> host = {{mapped, bytes / 2}, {mapped, bytes}};
  EXPECT_TRUE(are(ferry::audit(host), {{errc::bad_count, "[1]"}}));
  EXPECT_EQ(munmap(mapped, bytes) + std::fclose(file) + std::remove(name.c_str()), 0);
}

TEST(Audit, ChecksVirtualObjectsBeforeItAsksTheirType) {
  Square square;
  Unlisted unlisted;
  const GuardedPages zeros;
  std::array<const void*, 2> impostors = {wild<int>(), zeros.last<int>(8)};
  std::vector<Shape*> shapes = {&square, &unlisted, wild<Shape>(), reinterpret_cast<Shape*>(impostors.data()),
                                reinterpret_cast<Shape*>(&impostors[1])};
  EXPECT_TRUE(are(ferry::audit(shapes, [](ferry::members& m, Shape* const& shape) { m.object(shape); }),
                  {{errc::unknown_type, "[1]", "Unlisted"},
                   {errc::bad_pointer, "[2]"},
                   {errc::bad_pointer, "[3]"},
                   {errc::bad_pointer, "[4]"}}));
  EXPECT_TRUE(are(ferry::audit(reinterpret_cast<Square*>(impostors.data()), 1), {{errc::bad_pointer, "Square[0]"}}));
}

class Secretive {
 public:
  Secretive(int* listed, const void* forgotten)
      : listed_(listed), last_(listed + 1), kept_(listed), skipped_(listed), forgotten_(forgotten) {}

 private:
  friend void describe(ferry::members& m, const Secretive& s) {
    m.range(s.listed_, s.last_);
    m.keep(s.kept_);
    m.skip(s.skipped_);
    m.member(s.name_, s.maybe_);
  }

  [[maybe_unused]] bool flag_ = false;
  int* listed_;
  int* last_;
  int* kept_;
  int* skipped_;
  [[maybe_unused]] const void* forgotten_;
  std::string name_ = "a";
  std::optional<std::vector<int>> maybe_;
};

TEST(Audit, FindsAPointerLeftOutOfAClassThatCannotBeInspected) {
  int value = 0;
  std::vector<Secretive> host = {{&value, nullptr}, {&value, &value}, {&value, wild<int>()}};
  EXPECT_TRUE(are(ferry::audit(host), {{errc::undescribed, "Secretive[1]", "byte 40 of Secretive"}}));
}

struct Wrapper {
  std::uintptr_t number;
  Handle handles[2];
};

struct Tagged {
  bool is_text;
  union {
    const char* text;
    double value;
  };
};

void describe(ferry::members& m, const Tagged& t) {
  if (t.is_text) m.string(t.text);
}

TEST(Audit, SearchesPlainClassesAndUnionsButNotNumbers) {
  int value = 0;
  std::vector<Wrapper> host(3, {number(&value), {Handle(), Handle()}});
  host[2].handles[1] = Handle(&value);
  EXPECT_TRUE(are(ferry::audit(host), {{errc::undescribed, "Wrapper[2]", "byte 16"}}));
  std::vector<Tagged> tagged = {{true, {"listed"}}, {false, {"left out"}}};
  EXPECT_TRUE(are(ferry::audit(tagged), {{errc::undescribed, "Tagged[1]"}}));
}

/// Builds a T where every word held a host pointer before, and audits it.
template <class T, class... Arguments>
ferry::findings audit_on_stale_memory(Arguments... arguments) {
  std::vector<const void*> memory(sizeof(T) / sizeof(void*));
  std::ranges::fill(memory, memory.data() + 1);
  T* const object = [&] {
    if constexpr (sizeof...(Arguments) == 0) {
      return new (memory.data()) T;
    } else {
      return new (memory.data()) T(arguments...);
    }
  }();
  ferry::findings found = ferry::audit(*object);
  object->~T();
  return found;
}

struct Standard {
  char before_padding = 0;
  std::string short_text = "a";
  std::string long_text = std::string(100, 'x');
  std::vector<std::string> texts = {"a", "b"};
  std::optional<double> no_number;
  std::optional<Handle> no_handle;
  std::optional<std::vector<int>> no_vector;
  std::variant<char, std::string> narrow = 'c';
  std::variant<char, Handle> narrow_and_plain = 'c';
  std::shared_ptr<int> shared = std::make_shared<int>(1);
  std::weak_ptr<int> weak = shared;
  std::unique_ptr<Item> unique = std::make_unique<Item>();
  std::map<std::string, int> ordered = {{"a", 1}, {"b", 2}};
  std::unordered_map<int, std::string> hashed = {{1, "a"}, {2, "b"}};
};

TEST(Audit, StaleBytesInStandardTypesAreNoAlarm) { EXPECT_TRUE(are(audit_on_stale_memory<Standard>(), {})); }

TEST(Audit, NorAreThoseInPadding) {
#if !__has_builtin(__builtin_clear_padding)
  GTEST_SKIP() << "this compiler does not tell where padding is";
#endif
  int value = 0;
  EXPECT_TRUE(are(audit_on_stale_memory<Secretive>(&value, nullptr), {}));
}

struct Logged {
  std::ofstream log;
  std::atomic<int> count;
};

void describe(ferry::members& m, const Logged& l) { m.keep(l.count); }

TEST(Audit, FindsAnOpaqueMemberThatWasLeftOut) {
  const Logged host{};
  const ferry::findings found = ferry::audit(host);
  ASSERT_FALSE(found.empty());
  EXPECT_EQ(found[0].code, errc::undescribed);
}

struct Ring {
  static inline std::atomic<std::size_t> descriptions = 0;
  Ring* next;
  Slice<Ring> window;
  int* data;
};

void describe(ferry::members& m, const Ring& r) {
  ++Ring::descriptions;
  m.object(r.next);
  m.member(r.window);
  m.object(r.data);
}

TEST(Audit, DepthCyclesAndSharingCostEachPassOneVisitForEachElement) {
  constexpr std::size_t count = 100'000;
  std::vector<Ring> ring(count);
  for (std::size_t i = 0; i != count; ++i)
    ring[i] = {&ring[(i + 1) % count], {ring.data(), static_cast<long long>(i)}, nullptr};
  ring.back().data = wild<int>();
  Ring::descriptions = 0;
  EXPECT_TRUE(are(ferry::audit(ring.front()), {{errc::bad_pointer, "Ring[0] > Ring[0]", "at ... > "}}));
  EXPECT_EQ(Ring::descriptions, 2 * count);
}

TEST(Audit, ARepeatedMistakeIsCountedAndHidesNoOther) {
  constexpr std::size_t count = 50'000;
  std::vector<Node> nodes(count + 1, {0, 1, wild<Item>()});
  nodes.back().item_count = -1;
  const ferry::findings found = ferry::audit(nodes);
  ASSERT_EQ(found.size(), 6U);
  EXPECT_EQ(found[5].code, errc::bad_count);
  EXPECT_EQ(found.omitted(), count - 5);
  std::ostringstream printed;
  printed << found;
  EXPECT_TRUE(printed.str().ends_with("and 49995 more like these\n")) << printed.str();
}

FERRY_SUITE(AuditOnTarget);

TEST_P(AuditOnTarget, DeviceMemoryIsAMistakeOnlyWhereUploadSaysSo) {
  std::vector<Node> nodes(1);
  const auto resident = ferry::upload(nodes, settings());
  const Slice<int> numbers{&resident.get()->id, 1};
  const Tour tour{1, resident.get(), 0};
  const Tour on_host{1, nodes.data(), 0};
  const auto as_resident = [](ferry::members& m, const Tour& t) { m.on_device(t.nodes); };
  EXPECT_TRUE(are(ferry::audit(numbers, settings()), {}));
  EXPECT_TRUE(are(ferry::audit(tour, as_resident, settings()), {}));
  EXPECT_EQ(ferry::audit(tour, settings()).size(), on_gpu() ? 1U : 0U);
  EXPECT_EQ(ferry::audit(on_host, as_resident, settings()).size(), on_gpu() ? 1U : 0U);
}

}  // namespace
