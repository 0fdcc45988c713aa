// Aggregates that describe themselves, and what the inspector sees in those that cannot.

#include <array>
#include <atomic>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include "support/targets.hpp"

#define TEN(type, x) type x##0, x##1, x##2, x##3, x##4, x##5, x##6, x##7, x##8, x##9;
#define SIXTY(type) TEN(type, a) TEN(type, b) TEN(type, c) TEN(type, d) TEN(type, e) TEN(type, f)

namespace {

struct Point {
  float x, y;
};

struct Tag {};
enum class Colour : std::uint8_t { red, green };

/// Has no default constructor.
struct Fixed {
  explicit Fixed(int initial) : value(initial) {}
  int value;
};

union Bits {
  float real;
  std::uint32_t integer;
};

/// A plain type's pointers are only values.
struct Handle {
  void* opaque;
  Point where;
};

}  // namespace

template <>
inline constexpr bool ferry::plain<Fixed> = true;
template <>
inline constexpr bool ferry::plain<Bits> = true;
template <>
inline constexpr bool ferry::plain<Handle> = true;

namespace {

using ferry::errc;
using ferry::detail::pointer_free;
using ferry::test::throws;

struct Buffer {
  int* values = nullptr;
  int count = 0;
};
void describe(ferry::members& m, const Buffer& b) { m.array(b.values, b.count); }

/// Holds no pointer, but its description must still run.
struct Secret {
  int key;
};
void describe(ferry::members& m, const Secret& s) { m.skip(s.key); }

struct Numbers : Tag {
  Colour colour;
  unsigned flag : 1;
  volatile unsigned mode : 3;
  const double scale;
  float samples[1 << 20];
  Point grid[300][300];
  std::complex<double> phase;
  std::array<Point, 4> corners;
  std::pair<int, std::tuple<char, Point>> pair;
  std::optional<Point> maybe;
  std::variant<int, Point> either;
  Tag empty;
  Bits bits;
  Handle handle;
  Fixed fixed;
};

struct Unnamed {
  struct {
    float x, y;
  } position;
  int ids[3];
};

struct Eighty {
  SIXTY(int) TEN(Point, g) TEN(double, h)
};

static_assert(pointer_free<int Point::*>() && pointer_free<Numbers>() && pointer_free<Unnamed>() &&
              pointer_free<Eighty>() && pointer_free<Point[2][3]>());

#ifdef __CUDACC__
struct CudaNumbers {
  float3 position;
  uchar4 colour;
  dim3 grid;
  __half weight;
  __half2 weights[2];
};
static_assert(pointer_free<CudaNumbers>());
#endif

template <class Member>
struct Holding {
  int before[2];
  Member member;
  int after;
};

/// Its last member is the first that bindings cannot reach. Each further one would cost nvcc seconds.
template <class Member>
struct HoldingLate {
  SIXTY(int) int g0, g1, g2, g3;
  Member member;
};
static_assert(ferry::detail::aggregate::most_members == 64);

template <class... Members>
constexpr bool none_hides() {
  return ((!pointer_free<Holding<Members>>() && !pointer_free<HoldingLate<Members>>()) && ...);
}

union Either {
  int number;
  float real;
};

static_assert(none_hides<int*, char* __restrict, void (*)(), int* [2][2], const int&, int&, Secret, Holding<Secret>,
                         Either, std::atomic<int>, std::array<int*, 2>, std::optional<int*>, std::variant<Point, int*>,
                         std::pair<int, Buffer>, std::vector<int>>());

FERRY_SUITE(Aggregate);

struct Wide {
  SIXTY(short)
  Buffer rows[2][2];
  int odd : 3;
  Secret secret;
  Buffer last;
};

TEST_P(Aggregate, SixtyFourMembersDescribeThemselves) {
  std::array<int, 3> first{1, 2, 3};
  std::array<int, 2> second{4, 5};
  Wide wide{};
  wide.f9 = 7;
  wide.odd = -2;
  wide.secret.key = 42;
  wide.rows[1][1] = {first.data(), 3};
  wide.last = {second.data(), 2};

  auto gpu = ferry::upload(wide, settings());
  const Wide copied = gpu.root();
  EXPECT_EQ(copied.f9, 7);
  EXPECT_EQ(copied.odd, -2);
  EXPECT_EQ(copied.secret.key, 0);
  EXPECT_NE(copied.last.values, second.data());
  EXPECT_EQ(peek(copied.rows[1][1].values, 3), (std::vector{1, 2, 3}));

  poke(copied.last.values + 1, 50);
  gpu.pull();
  EXPECT_EQ(second[1], 50);
  EXPECT_EQ(wide.secret.key, 42);
}

struct Tree {
  int value;
  struct {
    std::string text;
  } label;
  std::vector<Tree> children;
};

struct AddLabelLengths {
  Tree* root;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
    for (Tree* at = root; !ferry::view(at->children).empty(); at = &ferry::view(at->children).back()) {
      at->value += static_cast<int>(ferry::view(at->label.text).size());
    }
  }
};

TEST_P(Aggregate, MayHoldItself) {
  constexpr std::size_t depth = 40;
  Tree root{};
  Tree* at = &root;
  for (std::size_t level = 0; level != depth; ++level) {
    at->label.text.assign(level, 'x');
    at->children.resize(2);
    at = &at->children.back();
  }

  auto gpu = ferry::upload(root, settings());
  launch(1, AddLabelLengths{gpu.get()});
  gpu.pull();
  at = &root;
  for (std::size_t level = 0; level != depth; ++level, at = &at->children.back()) EXPECT_EQ(at->value, level);
}

// Each of these shapes has a description that forgets the pointer `missed`.

struct Incomplete;

struct Ordinary {
  unsigned flag : 1;
  char name[4096];
  Incomplete* unused[2];
  void (*callback)();
  int* __restrict missed;
};

struct Tagged {
  int tag;
  union {
    long number;
    char* text;
  };
  int* missed;
};

struct Derived : Buffer, Tag {
  int in_tail_padding;
  int* missed;
};

struct Base {
  int* missed;
};
struct Inheriting : Base {
  int own;
};

struct Large {
  SIXTY(int) TEN(double, g) int* missed;
};

struct [[gnu::packed]] Packed {
  char tag;
  int* missed;
};

template <class T>
void forget(ferry::members& /*m*/, const T& /*object*/) {}

template <class T>
testing::AssertionResult notices_only_a_non_null_pointer(const ferry::options& settings) {
  std::vector<T> objects(2);
  const auto upload = [&] { return ferry::upload(objects, forget<T>, settings); };
  if (upload().size() != objects.size()) return testing::AssertionFailure();
  static int target = 0;
  objects[1].missed = &target;
  return throws(errc::undescribed, upload, {"[1]"});
}

TEST_P(Aggregate, AForgottenPointerIsFoundWhateverSurroundsIt) {
  EXPECT_TRUE(notices_only_a_non_null_pointer<Ordinary>(settings()));
  EXPECT_TRUE(notices_only_a_non_null_pointer<Tagged>(settings()));
  EXPECT_TRUE(notices_only_a_non_null_pointer<Derived>(settings()));
  EXPECT_TRUE(notices_only_a_non_null_pointer<Inheriting>(settings()));
  EXPECT_TRUE(notices_only_a_non_null_pointer<Large>(settings()));
  EXPECT_TRUE(notices_only_a_non_null_pointer<Packed>(settings()));
}

template <class Member>
bool is_missed(Member member, const ferry::options& settings) {
  Holding<Member> holder{{}, std::move(member), 0};
  const auto nothing = [](ferry::members& /*m*/, const Holding<Member>& /*holder*/) {};
  return throws(errc::undescribed, [&] { return ferry::upload(&holder, 1, nothing, settings); });
}

TEST_P(Aggregate, AForgottenContainerIsFoundButAPlainTypeIsNot) {
  int target = 0;
  EXPECT_TRUE(is_missed(std::vector<int>(), settings()));
  EXPECT_TRUE(is_missed(std::optional<std::string>(), settings()));
  EXPECT_TRUE(is_missed(std::pair<int, std::string>(), settings()));
  EXPECT_TRUE(is_missed(std::array<int*, 2>{nullptr, &target}, settings()));
  EXPECT_FALSE(is_missed(std::array<int*, 2>{}, settings()));
  EXPECT_FALSE(is_missed(std::optional<int>(1), settings()));
  EXPECT_FALSE(is_missed(Handle{&target, {}}, settings()));
}

// C's extensions.
#pragma GCC diagnostic ignored "-Wpedantic"

struct Flexible {
  int* pointer;
  int count;
  float tail[];
};

struct Anonymous {
  struct {
    int x, y;
  };
  int* pointer;
};

struct Referring {
  int& other;
  int* pointer;
};

template <class T>
std::vector<std::size_t> offsets_of_parts(const T& object) {
  std::vector<std::size_t> offsets;
  for (const auto& part : ferry::detail::outline_of<T>.parts(&object)) offsets.push_back(part.offset);
  return offsets;
}

TEST(Inspector, GivesWhatItCanOfTypesThatCannotBeBound) {
  static const Flexible flexible{};
  int other = 0;
  EXPECT_EQ(offsets_of_parts(flexible), std::vector{offsetof(Flexible, pointer)});
  EXPECT_EQ(offsets_of_parts(Anonymous{}), std::vector{offsetof(Anonymous, pointer)});
  EXPECT_EQ(offsets_of_parts(Referring{other, nullptr}), (std::vector<std::size_t>{sizeof(int*), 0}));
  EXPECT_TRUE(offsets_of_parts(Either{}).empty());
  EXPECT_EQ(offsets_of_parts(Handle{}), std::vector{offsetof(Handle, where)});
}

}  // namespace
