// Device memory that adjoins the host's, which a real driver arranges only by chance.

#ifdef __CUDACC__

#include <sys/mman.h>

#include <array>
#include <cstddef>

#include "faults/backends.hpp"
#include "support/address.hpp"

namespace ferry::test {
namespace {

struct Span {
  int* cursor;
  int* first;
  int count;
};

void describe(members& m, const Span& span) {
  m.link(span.cursor);
  m.array(span.first, span.count);
}

/// Three stretches in a row: the host's, the device's and the host's.
class Seams : public OnBackend {
 protected:
  static constexpr std::size_t stretch = std::size_t{2} << 20;

  void SetUp() override {
    OnBackend::SetUp();
    mapped_ = mmap(nullptr, 4 * stretch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const detail::address first = detail::align_up(detail::address_of(mapped_), stretch) + stretch;
    low = static_cast<int*>(simulation->allocate_at(first, stretch));
    high = low + (stretch / sizeof(int));
    ASSERT_EQ(mprotect(low, stretch, PROT_NONE), 0);
  }

  void TearDown() override {
    munmap(mapped_, 4 * stretch);
    OnBackend::TearDown();
  }

  int* low = nullptr;
  int* high = nullptr;

 private:
  void* mapped_ = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, Seams, testing::Values(Backend::simulated), backend_name);

TEST_P(Seams, ALinkToOneGoesWithTheArrayThatIsListedThere) {
  for (Span span : {Span{low, low - 8, 8}, Span{low, low, 8}, Span{high, high - 8, 8}, Span{high, high, 8}}) {
    EXPECT_TRUE(audit(span).empty());
    auto gpu = upload(span);
    const Span seen = gpu.root();
    EXPECT_EQ(seen.first == span.first, span.first >= low && span.first < high);
    EXPECT_EQ(seen.cursor - seen.first, span.cursor - span.first);
    EXPECT_NO_THROW(gpu.push());
    EXPECT_NO_THROW(gpu.pull());
  }
}

TEST_P(Seams, WithArraysOnBothSidesItIsRefused) {
  std::array spans = {Span{high, high - 8, 8}, Span{nullptr, high, 8}};
  EXPECT_TRUE(throws(errc::bad_link, [&] { return upload(spans); }, {"a host array and a device array meet", "[0]"}));
}

}  // namespace
}  // namespace ferry::test

#endif
