// Which addresses count as device memory, and what it costs to download from those that are far apart.

#ifdef __CUDACC__

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "support/driver.hpp"
#include "support/new_process.hpp"
#include "support/peak_memory.hpp"
#include "support/targets.hpp"

namespace ferry::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

struct Window {
  int* end;
  int* begin;
  int count;
};

void describe(members& m, const Window& window) {
  m.link(window.end);
  m.array(window.begin, window.count);
}

constexpr auto as_device_addresses = [](members& m, const Window& window) {
  m.on_device(window.end);
  m.on_device(window.begin);
};

struct AllocateInKernel {
  int** result;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const { *result = static_cast<int*>(malloc(256)); }
};

struct FreeInKernel {
  int** memory;

  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const { free(*memory); }
};

class Residence : public OnTarget {
 protected:
  void TearDown() override {
    for (void* const memory : allocations_) cudaFree(memory);
  }

  template <class T>
  T* allocate(std::size_t count) {
    EXPECT_EQ(cudaMalloc(&allocations_.emplace_back(), count * sizeof(T)), cudaSuccess);
    return static_cast<T*>(allocations_.back());
  }

  static void expect_left_in_place(int* first, int count) {
    Window window{first + count, first, count};
    for (const Window& seen : {upload(window).root(), upload(&window, 1, as_device_addresses).root()}) {
      EXPECT_EQ(seen.begin, window.begin);
      EXPECT_EQ(seen.end, window.end);
    }
    EXPECT_TRUE(audit(window).empty()) << audit(window);
    EXPECT_TRUE(audit(&window, 1, as_device_addresses).empty());
  }

  static void expect_not_on_device(void* place) {
    Window window{nullptr, static_cast<int*>(place), 0};
    EXPECT_TRUE(throws(errc::bad_pointer, [&] { return upload(&window, 1, as_device_addresses); })) << place;
    window = {static_cast<int*>(place), nullptr, 0};
    EXPECT_TRUE(throws(errc::bad_link, [&] { return upload(window); })) << place;
  }

  static void expect_no_host_address_on_device() {
    std::vector<int> numbers(4);
    expect_not_on_device(numbers.data());
    expect_not_on_device(reinterpret_cast<void*>(0x100));
    void* const freed = mmap(nullptr, 64 * mebibyte, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(freed, 64 * mebibyte);
    expect_not_on_device(static_cast<std::byte*>(freed) + (8 * mebibyte));
  }

  /// Downloads the number at each of `places`, and the one before it.
  void expect_cheap_download(const std::vector<int*>& places, std::size_t allocated) {
    std::vector<Window> windows;
    for (int* const place : places) {
      poke(place, static_cast<int>(windows.size()));
      windows.push_back({nullptr, place - 1, 2});
    }
    auto* const roots = allocate<Window>(windows.size());
    copy(roots, windows.data(), windows.size() * sizeof(Window));
    ASSERT_EQ(download(roots, 1, settings(1))->begin[1], 0);

    const PeakMemory peak;
    const std::size_t addresses = process_bytes("VmPeak:");
    const snapshot<Window> brought = download(roots, windows.size(), settings(1));
    EXPECT_LT(peak.growth(), 48 * mebibyte);
    EXPECT_LT(process_bytes("VmPeak:"), addresses + allocated + (256 * mebibyte));
    for (std::size_t i = 0; i != windows.size(); ++i) ASSERT_EQ(brought[i].begin[1], static_cast<int>(i));
  }

 private:
  std::vector<void*> allocations_;
};

using ResidenceDeathTest = Residence;
INSTANTIATE_TEST_SUITE_P(, Residence, testing::Values(Target::gpu), target_name);
INSTANTIATE_TEST_SUITE_P(, ResidenceDeathTest, testing::Values(Target::gpu), target_name);

TEST_P(Residence, APointerOnePastADeviceArrayIsLeftAsItIs) {
  for (const int count : {100, 128, 1 << 19, 8 << 20})
    expect_left_in_place(allocate<int>(static_cast<std::size_t>(count)), count);
}

TEST_P(Residence, MemoryFromMallocInAKernelIsLeftWhereItIs) {
  int** const result = allocate<int*>(1);
  launch(1, AllocateInKernel{result});
  expect_left_in_place(peek(result), 64);
  expect_no_host_address_on_device();
  launch(1, FreeInKernel{result});
}

TEST_P(ResidenceDeathTest, NoOtherAddressFixesTheSizeOfTheHeap) {
  expect_clean_exit([this] {
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    expect_left_in_place(allocate<int>(128), 128);
    expect_no_host_address_on_device();
    EXPECT_EQ(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 * mebibyte), cudaSuccess);
  });
}

TEST_P(Residence, ScatteredNumbersOfALargePoolAreCheapToDownload) {
  constexpr std::size_t step = (2 * mebibyte) / sizeof(int);
  int* const pool = allocate<int>(256 * step);
  std::vector<int*> places;
  for (std::size_t i = 1; i != 256; ++i) places.push_back(pool + (i * step));
  expect_cheap_download(places, 512 * mebibyte);
}

TEST_P(ResidenceDeathTest, NumbersAcrossTheSeamsOfMappingsAreCheapToDownload) {
  expect_clean_exit([this] {
    constexpr std::size_t part = 4 * mebibyte;
    constexpr std::size_t parts = 100;
    ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
    CUmemAllocationProp kind{};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr first = 0;
    call_driver("cuMemAddressReserve", &first, 4 * parts * part, std::size_t{0}, CUdeviceptr{0}, 0ULL);
    std::vector<int*> seams;
    for (std::size_t i = parts; i-- != 0;) {
      CUmemGenericAllocationHandle memory = 0;
      call_driver("cuMemCreate", &memory, part, &kind, 0ULL);
      call_driver("cuMemMap", first + (i * part), part, std::size_t{0}, memory, 0ULL);
      if (i != 0) seams.push_back(reinterpret_cast<int*>(first + (i * part)));
    }
    const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    call_driver("cuMemSetAccess", first, parts * part, &access, std::size_t{1});
    expect_cheap_download(seams, parts * part);
  });
}

}  // namespace
}  // namespace ferry::test

#endif
